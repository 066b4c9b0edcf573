"""The explorer's tab for every suite and criterion at once."""

from __future__ import annotations

from digline_lab.analyses.scorecard import scorecard
from digline_lab.widgets.calls import Call
from digline_lab.widgets.menus import Menu, named
from digline_lab.widgets.views import CompareView, View


class ScorecardView(View):
    """It heeds neither Suite nor Criterion, and the target judge only once that is chosen."""

    title = "Scorecard"

    def __init__(self, comparison: CompareView) -> None:
        super().__init__(comparison.choice)
        self.comparison = comparison
        self.before, self.after = Menu("From period"), Menu("to period")
        self.controls = [self.before, self.after, *comparison.controls]

    def call(self) -> Call:
        choice = self.choice
        history = choice.whole
        if choice.variant.chosen is not None:
            history = choice.calls.method(history, "filter", variant=choice.variant.value)
        of_variants = bool(choice.variants)
        for menu in (self.before, self.after):
            menu.show(not of_variants)
        self.comparison.show_menus(of_variants)
        if of_variants:
            compared = self.comparison.variants()
        else:
            periods = history.result.with_period(choice.period.chosen).periods
            self.after.offer(named(periods, "the latest"))
            others = [period for period in periods if period != self.after.value]
            self.before.offer(named(others, "the one before"))
            compared = {"before": self.before.chosen, "after": self.after.chosen}
        return choice.calls.function(
            scorecard,
            history,
            **compared,
            by=choice.strata,
            to=choice.target.value if choice.target.picked else None,
            period=choice.period.chosen,
        )
