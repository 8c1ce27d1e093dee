"""The recipe keys that belong to no task and to no architecture."""

from dataclasses import dataclass

from hf_reprlearn.errors import UserError
from hf_reprlearn.hub.metadata import require_language, require_license
from hf_reprlearn.options import option, require_at_least
from hf_reprlearn.storage.home import expand_home


@dataclass(kw_only=True)
class ModelArguments:
    """Where the encoder and its tokenizer come from."""

    model_type: str = option("The architecture to train from scratch.", "recurrent")
    model_name_or_path: str | None = option("A pretrained model, ours or any Hub encoder, to start from instead.")
    model_revision: str | None = option("Its branch, tag or commit on the Hub.")
    static: bool = option("First distil that encoder into a static model, as `convert --static` does.", False)
    tokenizer_name: str | None = option("A tokenizer to use, instead of the model's own or one learnt from the data.")
    trust_remote_code: bool = option("Run code that comes with a model from the Hub.", False)
    max_seq_length: int | None = option("The tokens in one window. A longer text is read in several.")
    lowercase: bool = option("In a learnt vocabulary, words that differ in case share a vector.", True)
    normalize_typography: bool = option("A learnt vocabulary has curly quotes and dashes in plain form.", True)
    normalize_digits: bool = option("In a learnt vocabulary, every digit counts as 0. On by default in tagging.", True)
    min_count: int = option("In a learnt vocabulary, words seen fewer times are unknown.", 1)
    max_vocab_size: int | None = option("A learnt vocabulary keeps only so many of the most frequent words.")
    word_vectors: str | None = option("Start the embedding from a file of vectors, a model of them, or a Hub encoder.")
    freeze_word_vectors: bool = option("Leave those vectors as they are.", False)
    keep_unseen_words: bool = option("Also keep the vectors of words that the training text lacks.", True)
    max_word_vectors: int | None = option("Take only the first so many words of those vectors.")
    word_vector_length: float | None = option("Scale each of those vectors to this length. Short ones learn slowly.")
    center_word_vectors: bool = option("Subtract their mean before reducing them to --embedding_size.", True)
    contextual_model: str | None = option("Also read the frozen layers of ELMo, a language model or any encoder.")

    def __post_init__(self) -> None:
        require_at_least(
            self, max_seq_length=4, min_count=1, max_vocab_size=1, max_word_vectors=1, word_vector_length=1e-6
        )
        self.model_name_or_path = expand_home(self.model_name_or_path)
        self.contextual_model = expand_home(self.contextual_model)


@dataclass(kw_only=True)
class RunArguments:
    """What a run does beyond `TrainingArguments`."""

    task: str = option("What is predicted.", "token-classification")
    head_learning_rate: float | None = option("The learning rate of everything above the encoder, if it differs.")
    embedding_learning_rate: float | None = option("The learning rate of the word vectors, if it differs.")
    grow: bool = option("Add the data's new labels and words to the model that the run starts from.", True)
    freeze_encoder: bool = option("Train only the head.", False)
    fit_head: bool = option(
        "Fit a new linear head on a frozen encoder to convergence. On unless a rate or a number of steps is set.",
        False,
    )
    layer_lr_decay: float | None = option(
        "Each layer of the encoder learns at this share of the rate of the one above."
    )
    unfreeze_every: float | None = option("Train the head first, and thaw one more layer after each so many epochs.")
    feature_cache_dir: str | None = option("Where contextual features are kept. By default reprlearn/ in HF_HOME.")
    feature_cache_gb: float = option("The most that they may take. With 0 they are computed in every epoch.", 10.0)
    ema_decay: float | None = option("Score and save a moving average of the weights, with this decay, such as 0.999.")
    average_checkpoints: int | None = option("Keep the mean of the last so many checkpoints, if it validates no worse.")
    max_tokens_per_batch: int | None = option("Size a device's batch by tokens, not examples, if the task allows.")
    min_steps: int | None = option("On little data, add epochs to take at least so many steps.")
    early_stopping_patience: int | None = option("Stop after so many evaluations without a better score.")
    license: str | None = option("The licence that the model card names, such as apache-2.0.")
    language: str | None = option("The language that the model card names, such as de. A benchmark has its own.")
    caveat: str | None = option("A warning that the model card puts first among its limits.")
    public: bool = option("Let --push_to_hub create a public repo, or send your own vocabulary to one.", False)
    keep_checkpoints: bool = option("Keep the checkpoint folders after a finished run.", False)
    dry_run: bool = option("Describe the data and estimate the time, but train and write nothing.", False)
    overwrite: bool = option("Replace the model and the checkpoints in an output folder that is not empty.", False)

    def __post_init__(self) -> None:
        require_at_least(
            self,
            head_learning_rate=0,
            embedding_learning_rate=0,
            feature_cache_gb=0,
            unfreeze_every=1e-6,
            min_steps=1,
            early_stopping_patience=1,
            average_checkpoints=2,
            max_tokens_per_batch=1,
        )
        if self.license:
            require_license(self.license)
        if self.language:
            require_language(self.language)
        if self.layer_lr_decay is not None and not 0 < self.layer_lr_decay <= 1:
            raise UserError(f"--layer_lr_decay {self.layer_lr_decay} must be above 0 and at most 1. ULMFiT's is 0.385.")
        if self.freeze_encoder and self.unfreeze_every:
            raise UserError("--freeze_encoder and --unfreeze_every are both given. Leave one out, or null.")
        if self.ema_decay is not None and not 0 <= self.ema_decay < 1:
            raise UserError(f"--ema_decay {self.ema_decay} must be from 0 to below 1, such as 0.999.")
