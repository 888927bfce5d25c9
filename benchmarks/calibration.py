"""Shuffle the labels of real photographs, so that there is no signal, and count what the gate claims."""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np

from pytest_biasgate import audit, load_dataset


def balanced(entries, random):
    return [entry._replace(label=str(row % 2)) for row, entry in enumerate(entries[:300])]


def nine_to_one(entries, random):
    return [entry._replace(label=str(int(row % 10 == 0))) for row, entry in enumerate(entries[:800])]


def many_classes(entries, random):
    return [entry._replace(label=str(row % 60)) for row, entry in enumerate(entries[:600])]


def grouped(entries, random):
    """Groups of four photographs of one real class, which look alike; whole groups get a random label."""
    entries = sorted(entries[:800], key=lambda entry: entry.label)
    labels = random.permutation(len(entries) // 4 + 1) % 2
    return [entry._replace(label=str(labels[row // 4]), group=str(row // 4)) for row, entry in enumerate(entries)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="at least 800 photographs in class folders")
    parser.add_argument("--shuffles", type=int, default=50, help="of each design")
    arguments = parser.parse_args()
    dataset, random = load_dataset(arguments.folder), np.random.default_rng(0)

    print(f"{'design':14}biased at threshold 0  biased  inconclusive  intervals holding chance")
    for design in (balanced, nine_to_one, many_classes, grouped):
        strict, usual, held = Counter(), Counter(), []
        for _ in range(arguments.shuffles):
            entries = [dataset.entries[row] for row in random.permutation(len(dataset))]
            shuffled = replace(dataset, entries=design(entries, random))
            strict[audit(shuffled, threshold=0).verdict] += 1
            report = audit(shuffled)
            usual[report.verdict] += 1
            held += [p.interval[0] <= p.chance <= p.interval[1] for p in report.probes if p.limit]
        counts = f"{strict['biased']:21}{usual['biased']:8}{usual['inconclusive']:14}"
        print(f"{design.__name__:14}{counts}{np.mean(held):26.1%}", flush=True)


if __name__ == "__main__":
    main()
