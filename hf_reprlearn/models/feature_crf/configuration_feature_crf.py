"""The config of the traditional CRF."""

from huggingface_hub.dataclasses import strict

from hf_reprlearn.modeling.configuration import ReprlearnConfig
from hf_reprlearn.modeling.heads import HEAD_KEYS
from hf_reprlearn.text.templates import DEFAULT, Templates


@strict
class FeatureCrfConfig(ReprlearnConfig):
    """A linear model over hand-made features of each word. A model's `for_corpus` fills in the last three fields.

    Args:
        feature_templates: Such as "lower[-1]|suffix3[0]". "default" stands for a usual set.
        feature_patterns: Regular expressions by name. A template reads one's first match in a word by that name.
        feature_column_names: The extra columns of the data. A word comes with its values of them, as "runs/VBZ".
        min_feature_count: A feature has no weight for a tag that it is seen with fewer times.
        l2_penalty: Half this times the summed squares of the features' weights is added to the mean loss of a word.
            Unless a recipe sets it, training uses one over the number of training words.
        pad_token_id: The id of padding.
        num_feature_weights: How many pairs of a feature and a tag have a weight.
        feature_name_bytes: The size of the buffer that stores the features' names.
    """

    model_type = "reprlearn-feature-crf"
    is_linear, is_contextual = True, False
    not_in_recipes = (
        ReprlearnConfig.not_in_recipes
        | (HEAD_KEYS - {"head"})
        | {"feature_column_names", "num_feature_weights", "feature_name_bytes"}
    )
    minimums = {"min_feature_count": 1, "l2_penalty": 0, "num_feature_weights": 1}

    feature_templates: list[str] | tuple[str, ...] = (DEFAULT,)
    feature_patterns: dict | None = None
    feature_column_names: list[str] | None = None
    min_feature_count: int = 1
    l2_penalty: float | int = 1e-5
    pad_token_id: int | None = 0
    num_feature_weights: int = 1
    feature_name_bytes: int = 0

    @property
    def templates(self) -> Templates:
        return Templates(self.feature_templates, self.feature_patterns, len(self.feature_column_names or ()))

    @property
    def hidden_size(self) -> int:
        """A word's vector is its score for each tag."""
        return self.num_labels
