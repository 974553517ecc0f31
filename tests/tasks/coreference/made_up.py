"""Stories in which only the pronoun, or the name, tells who is meant."""

import json

import numpy as np

NAMES = {"she": ["Ann", "Eva", "Ida"], "he": ["Bob", "Max", "Tom"]}


def stories(count, seed, noise=0.0):
    rng, lines = np.random.default_rng(seed), []
    for _ in range(count):
        names = {pronoun: str(rng.choice(own)) for pronoun, own in NAMES.items()}
        first, second = rng.permutation([*NAMES]).tolist()
        sentences = [[names[first], "met", names[second], "."]]
        clusters = {first: [[0, 0]], second: [[2, 2]]}
        for at in range(4, 16, 4):
            who = str(rng.choice([*NAMES]))
            if at == 8:
                sentences.append([{"she": "her", "he": "his"}[who], "dog", "ran", "."])
                clusters["dog"] = [[at, at + 1]]
            else:
                sentences.append([str(rng.choice([who, names[who]])), "sat", "up", "."])
            clusters[first if rng.random() < noise else who].append([at, at])
        record = {"sentences": sentences, "clusters": sorted(clusters.values())}
        lines.append(json.dumps(record) + "\n")
    return "".join(lines)
