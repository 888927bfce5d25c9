"""Does stopping early change a verdict? Judge faults near the limits twice: by default, and on the whole sample."""

import argparse
from collections import Counter

import numpy as np
from faults import FAULTS
from photographs import pixels, squared

from pytest_biasgate import Dataset, Report, audit, load_dataset
from pytest_biasgate.sampling.draw import DEFAULT_SIZE, draw

# The share of one class that gets the fault, and how strongly.
DOSES = ((0.18, 1), (0.25, 1), (0.6, 1), (1, 0.4), (1, 1))


def first_cue(report: Report) -> str:
    return next((cue.name for cue in report.diagnosis.cues), "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="2,000 photographs or more, in class folders")
    parser.add_argument("--side", type=int, default=160)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    random, found = np.random.default_rng(arguments.seed), load_dataset(arguments.folder)
    sample = Dataset.from_files(found.root, draw(found.entries, DEFAULT_SIZE, arguments.seed))
    clean, labels = pixels(squared(sample, arguments.side)), [entry.label for entry in sample.entries]

    verdicts, checks, same_cue = Counter(), Counter(), Counter()
    for name, (_, fault) in FAULTS.items():
        rows = random.permutation(np.flatnonzero(np.array(labels) == random.choice(list(sample.classes))))
        for dose in random.choice(len(DOSES), 2, replace=False):
            share, strength = DOSES[dose]
            images = list(clean)
            for row in rows[: round(share * len(rows))]:
                faulty = fault(clean[row], random)
                mixed = strength * faulty + (1 - strength) * clean[row][:, : faulty.shape[1]]
                images[row] = np.round(mixed).clip(0, 255).astype(np.uint8)
            dataset = Dataset.from_arrays(images, labels)
            whole, early = audit(dataset, max_images=DEFAULT_SIZE), audit(dataset)
            pairs = {
                one.name: (one.verdict, other.verdict) for one, other in zip(whole.results, early.results, strict=True)
            }
            verdicts[whole.verdict, early.verdict] += 1
            checks.update(pairs.values())
            if not whole.passed:
                pairs["first cue"] = first_cue(whole), first_cue(early)
                same_cue[first_cue(whole) == first_cue(early)] += 1
            differing = {check: pair for check, pair in pairs.items() if len(set(pair)) > 1}
            print(f"{name:16}{share:<5}{strength:<5}{whole.verdict:8}{early.verdict:8}{differing or ''}", flush=True)
    print(f"whole sample, then early: datasets {dict(verdicts)}; checks {dict(checks)}")
    print(f"the same first cue in {same_cue[True]} of {same_cue.total()} failures")


if __name__ == "__main__":
    main()
