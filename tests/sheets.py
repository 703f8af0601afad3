"""A round for several raters, as `cutline ask --raters` deals it."""

from cutline.study import core_of, writes
from cutline.study.raters import ask_raters


@writes
def ask_shared(study, n, raters):
    core = core_of(study)
    records = ask_raters(core, n, raters, None)
    return {rater: [core.ticket(record) for record in records if record.rater == rater] for rater in raters}
