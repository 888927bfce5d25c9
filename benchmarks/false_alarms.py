"""Judge subsets of a clean dataset's real classes, and show how near each probe comes to its limit."""

import argparse
import itertools
import random
from collections import Counter

import numpy as np
from photographs import only, squared

from pytest_biasgate import audit, load_dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="photographs in class folders")
    parser.add_argument("--side", type=int, help="crop and resize the photographs first")
    parser.add_argument("--classes", type=int, nargs="+", default=[2, 3, 5])
    parser.add_argument("--subsets", type=int, default=45, help="the most of each size")
    arguments = parser.parse_args()
    dataset = load_dataset(arguments.folder)
    dataset = squared(dataset, arguments.side) if arguments.side else dataset

    for size in arguments.classes:
        subsets = list(itertools.islice(itertools.combinations(dataset.classes, size), 100_000))
        subsets = random.Random(0).sample(subsets, min(len(subsets), arguments.subsets))
        reports = [audit(only(dataset, list(subset))) for subset in subsets]
        print(f"\n{dataset.name}, {size} classes: {dict(Counter(report.verdict for report in reports))}")
        for subset, report in zip(subsets, reports, strict=True):
            if not report.passed:
                print(f"{', '.join(subset)}: {report.summary}")
        print(f"{'':18}median  9th decile  most  limit  best class  failed")
        for rows in zip(*(report.probes for report in reports), strict=True):
            median, ninth, most = np.percentile([row.accuracy for row in rows], [50, 90, 100])
            best = max(result.accuracy for row in rows for result in row.classes)
            limit, failed = max(row.limit or 0 for row in rows), sum(not row.passed for row in rows)
            print(
                f"{rows[0].name:18}{median:6.0%}{ninth:12.0%}{most:6.0%}{limit:7.0%}{best:12.0%}{failed:8}", flush=True
            )


if __name__ == "__main__":
    main()
