"""How often a gateway repaired a reply, from its audit log."""

import json
from collections import Counter
from pathlib import Path


def repairs(audit_log: Path) -> str:
    """One line each for the parser's recoveries, the mending steps and the guards."""
    records = [json.loads(line)["record"] for line in audit_log.read_bytes().splitlines()]
    lines = [f"In {len(records)} requests to rawgate:"]
    for field in ("recoveries", "mending", "guards"):
        counts = Counter(word for record in records for word in record[field])
        if field == "mending":
            counts.setdefault("confirm", 0)
        lines.append(f"- {field}: {', '.join(f'{word} {count}' for word, count in counts.most_common()) or 'none'}")
    return "\n".join(lines)
