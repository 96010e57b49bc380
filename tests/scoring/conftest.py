import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast, RobertaConfig, RobertaForSequenceClassification

WORDS = [
    "<s>",
    "<pad>",
    "</s>",
    "<unk>",
    "the",
    "day",
    "was",
    "good",
    "bad",
    "very",
    "calm",
    "loud",
    "this",
    "text",
    "is",
    "formal",
    "casual",
    ".",
]


@pytest.fixture
def save_classifier(tmp_path):
    """Saves a tiny random RoBERTa as the default scorer is published: .bin weights, and no length limit."""

    def save(labels=("Negative", "NEUTRAL", "positive"), name="classifier", seed=0, **config):
        folder = tmp_path / name
        torch.manual_seed(seed)
        model = RobertaForSequenceClassification(
            RobertaConfig(
                vocab_size=len(WORDS),
                hidden_size=16,
                num_hidden_layers=1,
                num_attention_heads=2,
                intermediate_size=32,
                max_position_embeddings=18,
                initializer_range=0.4,
                id2label=dict(enumerate(labels)),
                **config,
            )
        )
        model.config.save_pretrained(folder)
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
        words = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, "<unk>"))
        words.pre_tokenizer = pre_tokenizers.Whitespace()
        words.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
        PreTrainedTokenizerFast(
            tokenizer_object=words, bos_token="<s>", pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
        ).save_pretrained(folder)
        return str(folder)

    return save
