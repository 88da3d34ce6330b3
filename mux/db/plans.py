"""The plans that were accepted."""

from mux.db.table import Table
from mux.model import Plan, Usage


class Plans(Table[Plan]):
    name, record = "plans", Plan

    def standing(self, digest: str) -> Plan | None:
        """The latest plan with that digest that still has a card which is not discarded."""
        kept = "SELECT plan FROM tasks WHERE state != 'discarded' AND plan IS NOT NULL"
        return self._first(f"digest = ? AND id IN ({kept}) ORDER BY id DESC", digest)

    def spend(self, plan_id: int, usage: Usage) -> None:
        with self._db.transaction():
            total = self.get(plan_id).usage + usage
            tokens = {"input_tokens": total.input, "output_tokens": total.output}
            self.update(plan_id, **tokens, cost=total.cost)
