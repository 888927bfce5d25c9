"""Plant each fault in one class of clean photographs, and count how many are caught and named."""

import argparse

import numpy as np
from faults import FAULTS
from photographs import only, pixels, squared

from pytest_biasgate import Dataset, audit, load_dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="photographs in class folders")
    parser.add_argument("--side", type=int, default=192)
    parser.add_argument("--classes", type=int, default=2)
    parser.add_argument("--labels", choices=("real", "random"), default="real")
    parser.add_argument("--share", type=float, default=1, help="of the class that gets the fault")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    random = np.random.default_rng(arguments.seed)
    photographs = squared(load_dataset(arguments.folder), arguments.side)

    caught = named = 0
    for name, (cue, fault) in FAULTS.items():
        classes = random.choice(list(photographs.classes), arguments.classes, replace=False).tolist()
        chosen = only(photographs, classes)
        labels = [entry.label for entry in chosen.entries]
        if arguments.labels == "random":
            random.shuffle(labels)
        carries = (np.array(labels) == classes[0]) & (random.permutation(len(labels)) < arguments.share * len(labels))
        images = [
            fault(image, random).round().clip(0, 255).astype(np.uint8) if is_faulty else image
            for image, is_faulty in zip(pixels(chosen), carries, strict=True)
        ]
        report = audit(Dataset.from_arrays(images, labels))
        first_cue = report.diagnosis.cues[0].name if report.diagnosis.cues else "none"
        caught += report.verdict == "biased"
        named += (report.verdict, report.diagnosis.kind, first_cue) == ("biased", "capture", cue)
        failing = [result.name for result in report.results if not result.passed]
        print(f"{name:16}{report.verdict:14}{first_cue:13}{' '.join(failing)}", flush=True)
    print(f"caught {caught} of {len(FAULTS)}, and named the cue of {named}")


if __name__ == "__main__":
    main()
