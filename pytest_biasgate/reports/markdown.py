"""The summary as Markdown, for a job summary or a pull-request comment."""

import re
from collections.abc import Iterable, Iterator, Sequence

from pytest_biasgate.report import Report
from pytest_biasgate.reports import remarks, wording
from pytest_biasgate.reports.escaping import printable
from pytest_biasgate.reports.outcome import Outcome
from pytest_biasgate.results import Result, percent

_SIGNS = {"error": "💥", "biased": "❌", "inconclusive": "❔", "pass": "✅"}
_LISTED_LOOSENINGS = 30


def as_markdown(outcome: Outcome) -> str:
    blocks = []
    if outcome.problems:
        blocks.append(f"## {_SIGNS['error']} The run did not pass")
    if loosenings := outcome.loosenings:
        listed = list(loosenings[:_LISTED_LOOSENINGS])
        if len(loosenings) > len(listed):
            listed.append(f"and {len(loosenings) - len(listed):,} more")
        blocks += ["## ⚠️ This change loosens the baseline", _list(listed)]
    blocks += (block for report in outcome.reports for block in _blocks(report))
    about_the_run = _list(remarks.about_the_run(outcome))
    blocks.insert(1 if outcome.problems else len(blocks), about_the_run)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _list(lines: Iterable[str]) -> str:
    return "\n".join(f"- {_text(line)}" for line in lines)


def _text(text: str) -> str:
    """Whatever could start markup, a link, a mention or a runner's command is escaped."""
    escaped = re.sub(r"[\\`*_\[\]|~$#@!]|:(?=[\w/:+-])|(?<=www)\.|^[-+=]", r"\\\g<0>", printable(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _blocks(report: Report) -> Iterator[str]:
    yield f"## {_SIGNS[report.verdict]} {_text(report.name)}: {report.verdict}" + (
        ", in part" if report.not_run else ""
    )
    yield _text(wording.headline(report)) + (f" ({_text(wording.size(report))})" if report.images_found else "")
    yield "\n".join(f"- **{label}** {_text(line)}" for label, line in wording.explanation(report))
    rows = wording.rows(report)
    if shown := [row for row in rows if wording.stands_out(row)]:
        yield _table(shown)
    if others := [row for row in rows if not wording.stands_out(row)]:
        yield from (f"<details><summary>Checks that pass: {len(others)}</summary>", _table(others), "</details>")
    if report.study:
        yield from ("### Study", _table(report.study.rows), _text(remarks.readings(report.study, report)))
    yield _list(remarks.footnotes(report))


def _table(results: Sequence[Result]) -> str:
    rows = ["| check | figure | 95% interval | chance | limit | verdict |", "| --- | --: | --: | --: | --: | --- |"]
    for result in results:
        status = _text(wording.status(result))
        cells = (
            _text(result.name),
            wording.figure(result),
            "–".join(map(percent, result.interval or ())),
            "" if result.chance is None else f"{result.chance:.1%}",
            wording.limit(result),
            status if result.passed else f"**{status}**",
        )
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)
