"""SimAlign on `xlwa_es`, with the encoder and the layer of `xlwa_pretrained.flags`.

    python -m experiments.sim_align [--data_dir=DIR] [--publish]

It needs the packages `simalign`, `torch` and `transformers`.
"""

from typing import Any

from absl import app

from experiments import pages
from experiments.options import DATA_DIR
from hcjax._src.run import problems

TABLES = ("sim_align",)
ENCODER, LAYER = "google-bert/bert-base-multilingual-cased", 8
METHODS = {"inter": "Argmax", "itermax": "Itermax", "mwmf": "Match"}
UNITS, DISTORTIONS = ("bpe", "word"), (0.0, 0.5)


def main(arguments: list[str]) -> None:
    import simalign

    pages.begin(arguments[1:])
    _, dev, test = problems.load("xlwa_es", DATA_DIR.value)[0]
    problem = problems.find("matching")()
    aligner = simalign.SentenceAligner(ENCODER, matching_methods="mai", layer=LAYER)

    def scores(data: Any, unit: str, distortion: float) -> dict[str, float]:
        aligner.token_type, aligner.distortion = unit, distortion
        found = [aligner.get_word_aligns(pair.source, pair.target) for pair in data]
        return {
            method: problem.metrics(data, [each[method] for each in found])["link_f1"]
            for method in aligner.matching_methods
        }

    # Each setting would encode the sentences again.
    embed, kept = aligner.embed_loader.get_embed_list, dict[str, Any]()

    def embed_once(pair: list[list[str]]) -> Any:
        if (key := repr(pair)) not in kept:
            kept[key] = embed(pair)
        return kept[key]

    aligner.embed_loader.get_embed_list = embed_once
    tried = {(u, d): scores(dev, u, d) for u in UNITS for d in DISTORTIONS}
    rows = []
    for method, title in METHODS.items():
        best = max(tried, key=lambda setting: tried[setting][method])
        aligner.matching_methods = [method]
        figures = tried[best][method], scores(test, *best)[method]
        rows.append([title, *map(str, best), *figures])
    header = ["SimAlign", "Units", "Distortion", "Dev link F1", "Link F1"]
    pages.write("sim_align", pages.markdown(header, rows))


if __name__ == "__main__":
    app.run(main)
