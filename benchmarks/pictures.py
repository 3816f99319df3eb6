"""What colour adds to the spatial pyramid, and how well near copies are found."""

import colorsys
import io
import itertools

import numpy as np
from common import experiment_on, publish
from PIL import Image, ImageDraw

from acdl import ACDLPlusClassifier
from acdl._utils.types import Array
from acdl.experiment.features.splitting import divide
from acdl.features import SpatialPyramid
from acdl.features._copies import near_copies
from acdl.features._images import open_image

SIDE = 48


def noisy(pixels: Array, rng: np.random.Generator, deviation: float = 6) -> Array:
    return (pixels + rng.normal(0, deviation, pixels.shape)).clip(0, 255).astype(np.uint8)


def _any_colour(rng: np.random.Generator, low: int, high: int) -> tuple[int, ...]:
    return tuple(rng.integers(low, high, 3).tolist())


def _hue(turn: float, rng: np.random.Generator) -> tuple[int, ...]:
    rgb = colorsys.hsv_to_rgb((turn + rng.normal(0, 0.01)) % 1, *rng.uniform(0.6, 1, 2))
    return tuple(int(255 * channel) for channel in rgb)


def _polygon(
    picture: Image.Image, corners: int, radius: float, fill: tuple, rng: np.random.Generator
) -> Array:
    centre = (SIDE / 2 + rng.uniform(-6, 6, 2)).tolist()
    ImageDraw.Draw(picture).regular_polygon((*centre, radius), corners, rng.uniform(-25, 25), fill)
    return noisy(np.asarray(picture), rng)


def swatch(label: int, rng: np.random.Generator) -> Array:
    colour = np.random.default_rng(label).uniform(0, 255, 3) + rng.normal(0, 8, 3)
    return noisy(np.broadcast_to(colour, (SIDE, SIDE, 3)), rng)


def coloured_shape(label: int, rng: np.random.Generator) -> Array:
    picture = Image.new("RGB", (SIDE, SIDE), _any_colour(rng, 0, 60))
    return _polygon(picture, int(rng.integers(3, 7)), rng.uniform(9, 17), _hue(label / 6, rng), rng)


def small_lamp(label: int, rng: np.random.Generator) -> Array:
    clutter = noisy(rng.uniform(40, 200, (6, 6, 1)) + np.zeros(3), rng, 10)
    picture = Image.fromarray(clutter).resize((SIDE, SIDE), Image.Resampling.BICUBIC)
    return _polygon(picture, 12, 4, _hue(label / 3, rng), rng)


def shape(label: int, rng: np.random.Generator) -> Array:
    picture = Image.new("RGB", (SIDE, SIDE), _any_colour(rng, 0, 130))
    return _polygon(picture, 3 + label, rng.uniform(9, 17), _any_colour(rng, 130, 256), rng)


def shape_and_colour(label: int, rng: np.random.Generator) -> Array:
    picture = Image.new("RGB", (SIDE, SIDE), _any_colour(rng, 0, 60))
    return _polygon(picture, 3 + label % 3, rng.uniform(9, 17), _hue(label // 3 / 3, rng), rng)


def texture(label: int, rng: np.random.Generator) -> Array:
    down, across = np.mgrid[:SIDE, :SIDE]
    angle = label * np.pi / 4 + rng.normal(0, 0.2)
    wave = np.sin(rng.uniform(0.4, 0.9) * (np.cos(angle) * across + np.sin(angle) * down))
    return noisy(np.array(_any_colour(rng, 50, 206)) + 10 * wave[..., None], rng, 25)


def tinted(pixels: Array, rng: np.random.Generator) -> Array:
    return (pixels[..., None] * rng.uniform(0.5, 1, 3)).astype(np.uint8)


def another_shot(pixels: Array, shake: float, rng: np.random.Generator) -> Array:
    """Moved by up to `shake` of the side, and zoomed, turned, lit and compressed anew."""
    picture = Image.fromarray(pixels).rotate(
        rng.uniform(-60, 60) * shake, Image.Resampling.BILINEAR
    )
    middle, reach = 0.5 + rng.uniform(-shake, shake, 2), 0.38 + rng.uniform(-shake, shake) / 4
    box = np.append(middle - reach, middle + reach) * np.tile(picture.size, 2)
    moved = np.asarray(picture.crop(tuple(box)).resize((96, 96)))
    file = io.BytesIO()
    Image.fromarray(noisy(moved * rng.uniform(0.8, 1.15), rng)).save(file, "JPEG", quality=70)
    return np.asarray(Image.open(file))


def training_scenes() -> tuple[list[Array], Array]:
    """Fifty training pictures from each of five classes of Scene15, with the classes by turns."""
    problem = divide(experiment_on("scene15", []))
    rows = problem.partitions[0].train
    labels = problem.data.labels[rows]
    chosen = np.stack([rows[labels == name][:50] for name in np.unique(labels)[::3]]).T.ravel()
    pictures = [np.asarray(open_image(path, "L", 128)) for path in problem.data.inputs[chosen]]
    return pictures, np.arange(len(chosen)) % 5


def colour_table(scenes: list[Array], places: Array) -> list[list[str]]:
    rng, n_train = np.random.default_rng(1), 100
    made_up = {
        "20 swatches": (swatch, 20),
        "6 colours of any shape": (coloured_shape, 6),
        "3 colours of a small lamp": (small_lamp, 3),
        "3 shapes in each of 2 colours": (shape_and_colour, 6),
        "4 shapes of any colour": (shape, 4),
        "4 textures of any colour": (texture, 4),
    }
    problems = {"5 scenes, tinted at random": ([tinted(scene, rng) for scene in scenes], places)}
    for name, (draw, n_classes) in made_up.items():
        labels = np.arange(280) % n_classes
        problems[name] = [draw(int(label), rng) for label in labels], labels
    table = [["Classes", "`colour=0`", "`colour=1`", '`colour="auto"`', "Weight chosen"]]
    for name, (pictures, labels) in problems.items():
        scores = []
        for colour in (0, 1, "auto"):
            pyramid = SpatialPyramid(colour=colour, random_state=0)
            rows = pyramid.fit_transform(pictures[:n_train], labels[:n_train])
            model = ACDLPlusClassifier(random_state=0).fit(rows, labels[:n_train])
            scores.append(model.score(pyramid.transform(pictures[n_train:]), labels[n_train:]))
        table.append(
            [name, *(f"{100 * score:.1f}" for score in scores), f"{pyramid.colour_weight_:.1f}"]
        )
    return table


def copies_table(scenes: list[Array], places: Array) -> list[list[str]]:
    rng, originals = np.random.default_rng(1), np.arange(60).repeat(5)
    table = [["Pictures", "Groups found", "Pairs of shots kept together, %"]]
    for shake in (0.02, 0.05, 0.1):
        shots = [another_shot(scenes[original], shake, rng) for original in originals]
        groups = near_copies(shots, places[originals]).reshape(-1, 5)
        together = np.mean(
            [first == second for first, second in itertools.combinations(groups.T, 2)]
        )
        name = f"5 shots of each of 60 scenes, moved by up to {shake:.0%}"
        table.append([name, str(len(np.unique(groups))), f"{100 * together:.1f}"])
    return [*table, [f"{len(scenes)} scenes", str(len(set(near_copies(scenes, places)))), ""]]


def main() -> None:
    scenes = training_scenes()
    method = (
        "The first table has ACDL+'s accuracy in percent after training on 100 pictures, on 150 "
        "or 180 others. The scenes are training pictures of Scene15, and the rest are drawn by the "
        "script. In the second, a picture with no near copy counts as a group."
    )
    tables = colour_table(*scenes), copies_table(*scenes)
    publish("pictures", "Colour and near copies", "pictures.py", method, *tables)


if __name__ == "__main__":
    main()
