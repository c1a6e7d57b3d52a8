"""Formats figures, findings and tables as text."""

from __future__ import annotations

from collections.abc import Sequence

from ._client import Json


def finding_line(finding: Json) -> str:
    task = f" in `{finding['task']}`" if "task" in finding else ""
    fix = f" Fix: {finding['fix'].get('text')}" if isinstance(finding.get("fix"), dict) else ""
    return f"{finding.get('severity')} {finding.get('code')}{task}: {finding.get('message')}.{fix}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "?"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def size(size_bytes: int | None) -> str:
    if not size_bytes:
        return "-"
    power = min((size_bytes.bit_length() - 1) // 10, 5)
    return f"{size_bytes / 1024**power:.1f} {' KMGTP'[power]}iB" if power else f"{size_bytes} B"


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
