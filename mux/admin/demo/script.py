"""What the demo shows: a small shop, its tasks, and what each scripted agent does."""

from dataclasses import dataclass

WINDOW = 200_000

FILES = {
    "README.md": "# Shop\n\nA small shop, made for the mux demo.\n",
    ".gitignore": "__pycache__/\n",
    "shop/__init__.py": "",
    "shop/prices.py": 'def show(cents):\n    return f"${cents / 100:.2f}"\n',
    "shop/cart.py": "def total(items):\n    return sum(price * count for price, count in items)\n",
    "shop/stock.py": (
        'STOCK = {"tea": 12, "mug": 3}\n\n\ndef take(name, count):\n    STOCK[name] -= count\n'
    ),
    "test_cart.py": (
        "import unittest\n\nfrom shop import cart\n\n\nclass Cart(unittest.TestCase):\n"
        "    def test_total(self):\n"
        "        self.assertEqual(cart.total([(250, 2), (100, 1)]), 600)\n"
    ),
}

BOTH_PRICES = {"shop/prices.py": 'def show(cents):\n    return f"€{cents / 100:,.2f}"\n'}
"""The resolution of the conflict between the first two tasks."""


@dataclass(frozen=True)
class ScriptedTurn:
    """One turn: `reads` grow the context to `uses` tokens, then come `writes` and the `answer`."""

    reads: list[str]
    writes: dict[str, str]
    answer: str
    uses: int = 30_000


TURNS: dict[str, list[ScriptedTurn]] = {
    "Show prices in euros": [
        ScriptedTurn(
            ["README.md", "shop/prices.py"],
            {"shop/prices.py": FILES["shop/prices.py"].replace("$", "€")},
            "Prices now show in euros.",
            24_000,
        )
    ],
    "Group thousands in prices": [
        ScriptedTurn(
            ["README.md", "shop/cart.py", "shop/prices.py", "test_cart.py"],
            {"shop/prices.py": FILES["shop/prices.py"].replace(":.2f", ":,.2f")},
            "Large prices now read as 1,299.00.",
            38_000,
        )
    ],
    "Add sales tax": [
        ScriptedTurn(
            ["shop/cart.py", "shop/prices.py", "test_cart.py"], {}, "Which tax rate applies?"
        ),
        ScriptedTurn(
            ["shop/cart.py"],
            {"shop/tax.py": "RATE = 0.20\n\n\ndef taxed(cents):\n    return cents * (1 + RATE)\n"},
            "Added the tax. A script cannot read your answer, so the rate is 20%.",
            46_000,
        ),
    ],
    "Refuse orders beyond the stock": [
        ScriptedTurn(
            [*FILES, *FILES, "shop/stock.py", "shop/cart.py"],
            {
                "shop/stock.py": FILES["shop/stock.py"].replace(
                    "    STOCK[name] -=",
                    "    if count > STOCK[name]:\n"
                    '        raise ValueError(f"only {STOCK[name]} left of {name}")\n'
                    "    STOCK[name] -=",
                )
            },
            "An order beyond the stock is now refused.",
            174_000,
        )
    ],
    "Add discount codes": [
        ScriptedTurn(
            ["README.md", "shop/cart.py", "shop/prices.py", "shop/stock.py", "test_cart.py"] * 2,
            {
                "shop/discounts.py": (
                    'CODES = {"WELCOME": 10, "FRIEND": 25}\n\n\ndef apply(cents, code):\n'
                    "    return cents * (100 - CODES.get(code.upper(), 0)) // 100\n"
                ),
                "test_discounts.py": (
                    "import unittest\n\nfrom shop import discounts\n\n\n"
                    "class Discounts(unittest.TestCase):\n    def test_any_letter_case(self):\n"
                    '        self.assertEqual(discounts.apply(1000, "welcome"), 900)\n'
                ),
            },
            "Added the codes WELCOME and FRIEND, with a test.",
            92_000,
        )
    ],
}
"""The turns of each task that starts at once, by its prompt."""

QUEUED = "Print a receipt"
PARKED = "Translate the shop"
