"""A round for several raters, as `cutline ask --raters` deals it."""

from cutline.study import Driver


def ask_shared(study, n, raters):
    driver = Driver(study)
    records = driver.ask(n, raters=raters)
    return {rater: [driver.ticket(each) for each in records if each.rater == rater] for rater in raters}
