"""The approver's link."""

import re


def printed_link(output):
    """Empty if the gateway printed none."""
    return "".join(re.findall(r"Approve calls at (\S+)", output))
