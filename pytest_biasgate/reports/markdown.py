"""The summary as Markdown, for a job summary or a pull-request comment."""

import re
from collections.abc import Iterator, Sequence

from pytest_biasgate.reports import wording
from pytest_biasgate.reports.escaping import printable
from pytest_biasgate.verdict.report import ProbeResult, Report, percent

_SIGNS = {"error": "💥", "biased": "❌", "inconclusive": "❔", "pass": "✅"}
_LISTED_LOOSENINGS = 30


def as_markdown(reports: Sequence[Report], loosenings: Sequence[str] = ()) -> str:
    blocks = []
    if loosenings:
        listed = [f"- {_text(line)}" for line in loosenings[:_LISTED_LOOSENINGS]]
        listed += [f"- and {len(loosenings) - _LISTED_LOOSENINGS:,} more"] * (len(loosenings) > _LISTED_LOOSENINGS)
        blocks += ["## ⚠️ This change loosens the baseline", "\n".join(listed)]
    return "\n\n".join([*blocks, *(block for report in reports for block in _blocks(report) if block)]) + "\n"


def _text(text: str) -> str:
    """Whatever could start markup, a link, a mention or a runner's command is escaped."""
    escaped = re.sub(r"[\\`*_\[\]|~$#@!]|:(?=[\w/:+-])|(?<=www)\.|^[-+=]", r"\\\g<0>", printable(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _blocks(report: Report) -> Iterator[str]:
    yield f"## {_SIGNS[report.verdict]} {_text(report.name)}: {report.verdict}"
    yield _text(wording.headline(report)) + (f" ({_text(wording.size(report))})" if report.images_found else "")
    yield "\n".join(f"- **{label}** {_text(line)}" for label, line in wording.explanation(report))
    if report.probes:
        yield _table(report.probes)
    if report.study:
        yield from ("### Study", _table(report.study.rows), _text(wording.readings(report)))
    yield "\n".join(f"- {_text(remark)}" for remark in wording.footnotes(report))


def _table(probes: Sequence[ProbeResult]) -> str:
    rows = ["| probe | accuracy | 95% interval | chance | limit | verdict |", "| --- | --: | --: | --: | --: | --- |"]
    for probe in probes:
        cells = (
            _text(probe.name),
            wording.accuracy(probe),
            "–".join(map(percent, probe.interval)),
            f"{probe.chance:.1%}",
            "" if probe.limit is None else percent(probe.limit),
            wording.status(probe) if probe.passed else f"**{wording.status(probe)}**",
        )
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)
