"""Sampling that does not fall into loops."""

from msgspec import structs

from rawgate.core.request import Sampling

_USUAL = Sampling(temperature=0.6, top_p=0.95, top_k=40)


def is_greedy(sampling: Sampling) -> bool:
    return sampling.temperature == 0 or sampling.top_k == 1 or sampling.top_p == 0


def lifted(sampling: Sampling, family: Sampling) -> Sampling:
    """The sampling with the family's values in the place of those that make it greedy."""
    greedy = {"temperature": 0, "top_k": 1, "top_p": 0}
    values = (_USUAL if is_greedy(family) else family.over(_USUAL)).given()
    return structs.replace(sampling, **{key: values[key] for key in greedy if getattr(sampling, key) == greedy[key]})


def stronger(sampling: Sampling) -> Sampling:
    """More random sampling for a second attempt, which must not take the path of the first."""
    sampling = lifted(sampling, _USUAL)
    return structs.replace(
        sampling,
        temperature=max(sampling.temperature or 0, 0.7),
        repeat_penalty=max(sampling.repeat_penalty or 1, 1.1),
        seed=None if sampling.seed is None else sampling.seed ^ 1,
    )
