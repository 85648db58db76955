"""Short texts of many kinds, the same on every run."""

import random

PIECES = [
    "The quick brown fox doesn't jump; it's asleep, and WE'LL wait.",
    "def área(self, x_1: int = 1024) -> dict[str, float]:\n    return {'r': x_1 ** 2.5}\n",
    "for (let i = 0; i < n; ++i) {\r\n\tconsole.log(`${getUserName(i)}`); // ok\r\n}",
    "SELECT COUNT(*) FROM orders WHERE total >= 1999.95 AND id <> 31415926;",
    '{"name": "read_file", "arguments": {"path": "/tmp/a.txt", "lines": [1, 20, 300]}}',
    '{\n  "type": "object",\n  "required": ["ciudad"],\n  "default": null\n}',
    "¿Cuántos años tiene el niño? ¡Mañana cumplirá 12 en Logroño!",
    "A informação não está disponível; amanhã às 14h30 você receberá R$ 1.250,00.",
    "Zażółć gęślą jaźń. W Łodzi pada śnieg, a ŻÓŁW śpi.",
    "今天北京的天气怎么样？请在2025年3月前回答。",
    "東京タワーはどこですか。ありがとうございます！",
    "안녕하세요, 오늘 날씨가 좋네요.",
    "Привет, мир! مرحبا بالعالم नमस्ते दुनिया สวัสดี",
    "🙂👍🏽 👩‍👩‍👧 🇵🇱 ❤️ ✓",
    "cafe\u0301 10\u00a0km\u00a0\u00a0½ x² ٣٤٥\u3000end",
    "| a | b |\n|---|---|\n| 1 | 2 |\n\n\n## Title ~~old~~",
    "https://example.com/a/b?q=1&r=%20#top aGVsbG8gd29ybGQhIQ== 0xDEADBEEF",
    "a" + " " * 37 + "b\t\t\n \n" + "-" * 45,
]
MARKERS = ("<|im_start|>", "<|im_end|>", "<|endoftext|>", "<tool_call>", "</s>", "<|im_", "[INST]")


def varied(count, markers=MARKERS):
    chance = random.Random(5)
    texts = list(PIECES)
    while len(texts) < count:
        parts = [_part(chance.choice(PIECES), chance) for _ in range(chance.randint(1, 3))]
        if markers and len(texts) % 4 == 0:
            parts.insert(chance.randint(0, len(parts)), chance.choice(markers))
        texts.append("".join(part + chance.choice(["", " ", "\n", "\n\n", "  "]) for part in parts) + str(len(texts)))
    return texts[:count]


def _part(piece, chance):
    start = chance.randrange(len(piece) // 2)
    return piece[start : start + chance.randint(10, 50)]
