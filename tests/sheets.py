"""A round for several raters, as `cutline ask --raters` deals it."""

from cutline.study import core_of, writes


@writes
def ask_shared(study, n, raters):
    core = core_of(study)
    records = core.ask_raters(n, raters)
    return {rater: [core.ticket(record) for record in records if record.rater == rater] for rater in raters}
