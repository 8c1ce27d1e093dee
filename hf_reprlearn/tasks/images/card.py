"""What a model card says of a model that reads images."""

from hf_reprlearn.models.cnn.configuration_cnn import COLORIZATION, RELATIVE_POSITION, ROTATION
from hf_reprlearn.tasks.card import TaskCard
from hf_reprlearn.text.markdown import code

_IMAGE = 'from PIL import Image\n\nimage = Image.new("RGB", (64, 48), "navy")  # or the path of a file'
_OTHER_IMAGES = "Expect lower scores on images of another kind, or from another camera."
_PRETEXTS = {
    ROTATION: "how an image was rotated (Gidaris et al. 2018)",
    RELATIVE_POSITION: "where one patch of an image lay beside another (Doersch et al. 2015)",
    COLORIZATION: "the colours of a grey image (Zhang et al. 2016)",
}


class ImageCard(TaskCard):
    def limits(self) -> list[str]:
        size = self.config.image_size
        return [f"It sees only the central square of an image, at {size} x {size} pixels.", *super().limits()]


class ImageClassificationCard(ImageCard):
    pipeline_tag = "image-classification"
    example = "image"
    caveats = (_OTHER_IMAGES, "It gives every image one of its classes, even an image that shows none.")

    def usage(self) -> str:
        return f"{_IMAGE}\n{super().usage()}"

    def summary(self) -> list[str]:
        opening = self.opening("that tells the class of an image")
        return [f"{opening} {self.size}", f"Labels: {', '.join(map(code, self.config.labels))}."]


class ImagePretrainingCard(ImageCard):
    pipeline_tag = "image-feature-extraction"
    caveats = (
        _OTHER_IMAGES,
        "The scores are those of the pretext task. `reprlearn probe` measures what the vectors are worth.",
    )

    def usage(self) -> str:
        return f"{_IMAGE}\nprint(hf_reprlearn.embed(MODEL, [image]).shape)"

    def summary(self) -> list[str]:
        opening = self.opening(f"that gives an image a vector of {self.config.vector_size:,} numbers")
        return [f"{opening} {self.size}", f"It learnt without labels, by predicting {_PRETEXTS[self.config.head]}."]
