"""Real vocabularies from the mistral-common wheel, as GGUF files would hold them, and small made-up ones."""

from functools import cache
from importlib.metadata import distribution

import sentencepiece

from rawgate.core.vocabulary import CONTROL, Vocabulary

NORMAL, UNKNOWN, BYTE = 1, 2, 6
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
_PRINTED = [*range(33, 127), *range(161, 173), *range(174, 256)]
BYTE_LEVEL = [chr(code) for code in (*_PRINTED, *range(256, 512 - len(_PRINTED)))]


@cache
def real_sentencepiece():
    """The makers' own tokenizer, and its vocabulary."""
    path = distribution("mistral-common").locate_file("mistral_common/data/mistral_instruct_tokenizer_240323.model.v3")
    model = sentencepiece.SentencePieceProcessor(model_file=str(path))
    ids = range(model.vocab_size())
    kinds = {UNKNOWN: model.is_unknown, CONTROL: model.is_control, BYTE: model.is_byte}
    return model, Vocabulary(
        kind="llama",
        pre="default",
        tokens=[model.id_to_piece(index) for index in ids],
        scores=[model.get_score(index) for index in ids],
        types=[next((kind for kind, test in kinds.items() if test(index)), NORMAL) for index in ids],
    )


def made_up(merges, *, kind="gpt2", pre="gpt-2", alphabet=BYTE_LEVEL, words=(), special=("<|end|>",)):
    """`words` are tokens that no merge leads to."""
    ordinary = [*alphabet, *dict.fromkeys(merge.replace(" ", "") for merge in merges), *words]
    types = [NORMAL] * len(ordinary) + [CONTROL] * len(special)
    return Vocabulary(kind=kind, pre=pre, tokens=[*ordinary, *special], types=types, merges=merges)
