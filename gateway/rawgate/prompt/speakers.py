"""Shows who said what, where several speakers share a role. No chat template has a place for a name."""

from collections.abc import Sequence

from msgspec import structs

from rawgate.core.request import Message, Role


def with_speakers(messages: Sequence[Message]) -> list[Message]:
    """Puts `NAME: ` before a speaker's words. A role with one speaker stays as it is."""
    named = list(messages)
    for role in {message.role for message in messages if message.name} - {"tool"}:
        _name_speakers(named, role)
    return named


def _name_speakers(messages: list[Message], role: Role) -> None:
    """What the model has already answered stays as it was, for the prefix cache. One line says whose it was."""
    spoken = [index for index, message in enumerate(messages) if message.role == role and _counts(message)]
    second = next((index for index in spoken if messages[index].name != messages[spoken[0]].name), None)
    if second is None:
        return
    first_name = messages[spoken[0]].name
    last_reply = max((index for index in range(second) if messages[index].role == "assistant"), default=-1)
    unanswered = [index for index in spoken if index > last_reply]
    for index in unanswered:
        messages[index] = _named(messages[index])
    if first_name and spoken[0] <= last_reply:
        opening = messages[unanswered[0]]
        note = f"[The {role}'s messages above are from {first_name}.]"
        messages[unanswered[0]] = structs.replace(opening, parts=(note, *opening.parts))


def _counts(message: Message) -> bool:
    """A user without a name is a speaker too. An assistant without one is the model, whatever it is called later."""
    return any(message.parts) and bool(message.name or message.role != "assistant")


def _named(message: Message) -> Message:
    label = f"{message.name}:"
    first, *rest = message.parts
    if not message.name or message.text.startswith(label):  # a model may copy the labels
        return message
    if isinstance(first, str):
        return structs.replace(message, parts=(f"{label} {first}", *rest))
    return structs.replace(message, parts=(label, first, *rest))
