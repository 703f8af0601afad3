"""Small studies that combine abilities, and a few of them in which every two abilities meet."""

import functools
import itertools
import random
from dataclasses import dataclass

import numpy as np

from cutline import Measurement, Study

ITEMS, LATE_ITEMS = [f"i{k}" for k in range(14)], ["i14", "i15"]
RATERS = ("r1", "r2", "r3")
LEVELS = dict(zip(ITEMS + LATE_ITEMS, (np.arange(16) * 7 % 16 + 0.5) / 16, strict=True))
# Each scale, its lowest typical mean, and the spread of its means.
SCALES = {
    "binary": ("binary", 0, 1),
    "stars": ((1, 5), 1, 4),
    "real": ("real", 1e9, 10),
    "positive": ("positive", 1, 4),
}
SYSTEMS = ("old", "new")


def choose(state):
    return int(
        np.argmin(state.n * np.abs(state.mean - np.mean(state.threshold)) + state.rng.random(len(state.n)))
    )


def index(n, mean, variance, threshold):
    return n * abs(mean - np.mean(threshold))


ABILITIES = {
    "policy": ("auto", "lsa", "thompson", "choose", "index"),
    "goal": (None, "top", "bottom", "find", "settled", "overall", "overall_side", "guarantee"),
    "scale": tuple(SCALES),
    "systems": (False, True),
    "exact": (False, True),
    "line": (None, "band", "tolerance"),
    "features": (False, True),
    "earlier": (False, True),
    "costs": (None, "expected", "told"),
    "samples": (1, 3),
    "max_per_item": (False, True),
    "failures": (None, "dropped", "counted"),
    "raters": (None, "named", "weighed"),
    "pace": ("singly", "rounds", "batch"),
    "add_items": (False, True),
    "imports": (False, True),
    "retract": (False, True),
    "pause": (False, True),
}


def refused(words, name, levels, **others):
    """Each of an ability's levels, with each of the other abilities' levels."""
    order = list(ABILITIES).index
    return {
        tuple(sorted([(name, level), (other, each)], key=lambda pair: order(pair[0]))): words
        for level in levels
        for other in others
        for each in others[other]
    }


FORMULAS, YES = ABILITIES["policy"][1:], [True]
# Each is refused, with a message that has these words.
REFUSED = {
    **refused("threshold", "goal", ["top", "bottom"], line=["band"]),
    **refused("tolerance", "goal", ["top", "bottom", "overall"], line=["tolerance"]),
    **refused("needs a fixed threshold", "goal", ["top", "bottom"], policy=["thompson", "choose"]),
    **refused("can't honour", "policy", ["thompson"], line=["band", "tolerance"]),
    **refused("'auto' or 'uniform'", "goal", ["overall", "overall_side"], policy=FORMULAS),
    **refused("'auto' or 'uniform'", "scale", ["positive"], policy=FORMULAS),
    **refused("'auto' or 'uniform'", "systems", YES, policy=FORMULAS),
    **refused(
        "earlier can't be used|can't be used as earlier", "earlier", YES, systems=YES, scale=["positive"]
    ),
    **refused("exact=True can't", "exact", YES, goal=["settled"], samples=[3]),
    **refused(
        "guarantee|exact=True",
        "goal",
        ["guarantee"],
        exact=[False],
        policy=FORMULAS,
        line=["band", "tolerance"],
        samples=[3],
        failures=["counted"],
    ),
    **refused(
        "weigh_raters",
        "raters",
        ["weighed"],
        **{name: ABILITIES[name][1:] for name in ("goal", "scale", "line", "samples", "systems", "exact")},
    ),
}
# A band is a threshold, so with one the goal is the overall mean's side.
SAME_AS_ANOTHER = refused("", "goal", ["overall"], line=["band"])
# Their fits take most of the time, so they meet all the others in the first few rows.
_SLOW = {("features", True), ("earlier", True)}


def pairs_in(row):
    return set(itertools.combinations([(name, row[name]) for name in ABILITIES if name in row], 2))


def covering_rows(seed):
    """Greedily, rows that between them have each pair of abilities that isn't refused."""
    rng, rows, barred = random.Random(seed), [], REFUSED.keys() | SAME_AS_ANOTHER.keys()
    levels = [[(name, level) for level in each] for name, each in ABILITIES.items()]
    left = [pair for two in itertools.combinations(levels, 2) for pair in itertools.product(*two)]
    left = sorted((pair for pair in left if pair not in barred), key=lambda pair: not _SLOW & set(pair))
    while left:
        is_slow = bool(_SLOW & set(left[0]))
        row, wanted = {"features": is_slow} | dict(left[0]), set(left)
        row |= {"exact": True} if row.get("goal") == "guarantee" else {}
        for name in ["raters", "exact", *rng.sample(list(ABILITIES), len(ABILITIES))]:
            if name not in row:
                options = [row | {name: level} for level in ABILITIES[name]]
                options = [each for each in options if not pairs_in(each) & barred]
                options = [each for each in options if is_slow or not each.get("earlier")]
                row = max(options, key=lambda each: len(pairs_in(each) & wanted) + rng.random())
        rows.append({name: row[name] for name in ABILITIES})
        met = pairs_in(row)
        left = [pair for pair in left if pair not in met]
    return rows


def draw(scale, item, key, system=None):
    rng, level = random.Random(f"{item} {key}"), 0.5 if system == "old" else LEVELS[item]
    if scale == "positive":
        return round((1 + 4 * level) * rng.lognormvariate(0, 0.2), 3)
    if scale == "real":
        return 1e9 + round(rng.gauss(10 * level, 2), 2)
    return (
        float(rng.random() < level)
        if scale == "binary"
        else 1.0 + sum(rng.random() < level for _ in range(4))
    )


@functools.cache
def last_week(scale):
    kind, low, spread = SCALES[scale]
    study = Study(LEVELS, threshold=low + 0.4 * spread, scale=kind, budget=1)
    study.import_results((item, draw(scale, item, f"old {k}")) for item in ITEMS[1:] for k in range(8))
    return study.result()


@dataclass
class Case:
    """What a user with a row of abilities would write. A value depends on its ticket alone."""

    row: dict

    def __post_init__(self):
        self.row = (
            {name: levels[0] for name, levels in ABILITIES.items()}
            | {"exact": self.row.get("goal") == "guarantee"}
            | self.row
        )

    def __str__(self):
        used = {name: level for name, level in self.row.items() if level != ABILITIES[name][0]}
        return "-".join(level if isinstance(level, str) else name for name, level in used.items()) or "plain"

    @property
    def policy(self):
        return {"choose": choose, "index": index}.get(self.row["policy"], self.row["policy"])

    @property
    def is_ratio(self):
        return self.row["systems"] and self.row["scale"] == "positive"

    @property
    def middle(self):
        """Of the items' means, their differences or their ratios."""
        _, low, spread = SCALES[self.row["scale"]]
        return float(self.is_ratio) if self.row["systems"] else low + spread / 2

    @property
    def spread(self):
        return SCALES[self.row["scale"]][2] / (3 if self.is_ratio else 1)

    @property
    def systems(self):
        return SYSTEMS if self.row["systems"] else [None]

    @property
    def question(self):
        """All that a guarantee may depend on."""
        row, scale, spread = self.row, SCALES[self.row["scale"]][0], self.spread
        keywords = {"scale": scale, "threshold": self.middle, "exact": row["exact"]}
        keywords |= {"systems": SYSTEMS} if row["systems"] else {}
        if row["goal"] in ("top", "bottom"):
            keywords |= {row["goal"]: 4, "threshold": None}
        if row["goal"] in ("overall", "overall_side"):
            keywords |= {"aim": "overall"} | ({"threshold": None} if row["goal"] == "overall" else {})
        if row["line"] == "band":
            keywords["threshold"] = (self.middle - spread / 4, self.middle + spread / 4)
        return keywords | ({"tolerance": spread / 20} if row["line"] == "tolerance" else {})

    @property
    def keywords(self):
        row = self.row
        optional = {
            "find": (row["goal"] == "find", 3),
            "precision": (row["goal"] == "find", 0.9),
            "until": (row["goal"] == "settled", "settled"),
            "guarantee": (row["goal"] == "guarantee", {"accuracy": 0.8}),
            "max_per_item": (row["max_per_item"], 2 + 4 * row["samples"]),
            "failure_value": (row["failures"] == "counted", SCALES[row["scale"]][1]),
            "weigh_raters": (row["raters"] == "weighed", True),
        }
        return {
            **self.question,
            **self.columns(ITEMS),
            **{name: value for name, (is_used, value) in optional.items() if is_used},
            "budget": (0.02 if row["costs"] else 1)
            * (60 if row["pace"] == "rounds" else 36)
            * len(self.systems),
            "policy": self.policy,
            "samples": row["samples"],
        }

    def columns(self, items):
        columns = {}
        if self.row["costs"]:
            columns["costs"] = (
                [self.cost(item) for item in items] if self.row["costs"] == "expected" else 0.02
            )
        if self.row["features"]:
            sizes = [None if item == "i3" else 100 * LEVELS[item] for item in items]
            columns["features"] = {"size": sizes, "topic": ["ab"[int(item[1:]) % 2] for item in items]}
        return columns | ({"earlier": last_week(self.row["scale"])} if self.row["earlier"] else {})

    def cost(self, item):
        return (1 + int(item[1:]) % 3) / 100

    def values(self, item, key, system):
        key = system if self.row["exact"] else (key, system) if system else key
        values = [draw(self.row["scale"], item, (key, k), system) for k in range(self.row["samples"])]
        return values if len(values) > 1 else values[0]

    def measure(self, item, ticket):
        fails = self.row["failures"] and (item == "i5" or (item, ticket.repeat) == ("i2", 1))
        cost = self.cost(item) if self.row["costs"] == "told" else None
        return Measurement(
            None if fails else self.values(item, ticket.repeat, ticket.system), f"try {ticket.repeat}", cost
        )
