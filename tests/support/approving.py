"""The approver's link."""

import re


def review_link(output):
    """Empty if the gateway printed none."""
    return "".join(re.findall(r"Review conversations at (\S+)", output))


def printed_link(output):
    """Empty if the gateway printed none."""
    return "".join(re.findall(r"Approve calls at (\S+)", output))
