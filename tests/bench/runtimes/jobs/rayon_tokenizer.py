"""Hugging Face's tokenizers, which spreads a batch over Rayon's global pool."""

from loop import work
from tokenizers import Tokenizer, models, normalizers

tokenizer = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
tokenizer.normalizer = normalizers.BertNormalizer()
batch = ["Some Words " * 500] * 64
work(lambda: tokenizer.encode_batch(batch))
