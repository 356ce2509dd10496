"""Write a synthetic record with the sizes and links of a large real one: synthetic.py OUT --entries N."""

import argparse
import itertools
import random
import textwrap
from pathlib import Path

# kind: directory, share of entries, median body characters, body characters per link, statuses
KINDS: dict[str, tuple[str, float, int, int, str]] = {
    "LIT": ("literature.d", 0.31, 1300, 300, "Active Active Active Deferred Unavailable"),
    "NOTE": ("notes.d", 0.23, 8500, 750, "Read Read Read Read Read Skimmed"),
    "THEORY": ("theory.d", 0.22, 2000, 450, "Active Proposed Proposed"),
    "CLAIM": ("claims.d", 0.14, 7000, 300, "Active Proposed Proposed Proposed Rejected"),
    "QUESTION": ("questions.d", 0.055, 3800, 300, "Open Open Open Answered Deferred"),
    "CASE": ("cases.d", 0.045, 6000, 500, "Active Proposed"),
}
# kind: (field, target kind, minimum count, maximum count)
LINKS: dict[str, list[tuple[str, str, int, int]]] = {
    "LIT": [("extends", "LIT", -2, 2), ("compared_against", "LIT", -5, 1)],
    "NOTE": [],
    "THEORY": [("source", "LIT", 1, 1), ("bears_on", "QUESTION", 0, 1), ("corroborates", "CLAIM", 0, 1)],
    "CLAIM": [("rests_on", "CLAIM", 0, 4), ("grounds", "CASE", 0, 2), ("bears_on", "QUESTION", 0, 1)],
    "QUESTION": [("refines", "QUESTION", -1, 1)],
    "CASE": [("illustrates", "CLAIM", 1, 2), ("reported_in", "LIT", 0, 1)],
}
SECTIONS = {
    "LIT": "Takeaways,Standing",
    "NOTE": "Contribution,Assumptions,Results,Claims,Concepts,Connections,Limitations",
    "THEORY": "Source,Evidence,Scope",
    "CLAIM": "Statement,Support,Neighbours,Scope",
    "QUESTION": "Motivation,Possible answers",
    "CASE": "Setup,Findings,Limits",
}
STRENGTHS = ["strong", "moderate", "moderate", "weak", "assertion", "strong (derived)", "weak (a); moderate (b)"]
FORMULAS = ["β → 0", "x_i ≤ y_j", "§3.2", "Σ_k w_k²", "0 < h < 9", "E[L_s] = 1.08 ± 0.06", "p(y|x)"]
CHECK = """from claimbook import check
from model import square


@check("{claim}")
def squares(run):
    run.value("square", square({number}), equals={number} ** 2)
"""


class TextGenerator:
    """Draws every word, size and link from one seeded stream."""

    def __init__(self, entries: int, seed: int) -> None:
        self.rng = rng = random.Random(seed)
        syllables = [c + v for c in "bdfgklmprstvz" for v in ("a", "e", "i", "o", "u", "an", "er")]
        words = ("".join(rng.choices(syllables, k=1 + (i > 40) + (i > 300) + (i > 9000))) for i in range(60000))
        self.vocabulary = list(dict.fromkeys(words))
        self.weights = list(itertools.accumulate(1 / (i + 2.7) for i in range(len(self.vocabulary))))
        self.counts = {kind: max(1, int(entries * spec[1])) for kind, spec in KINDS.items()}
        self.counts["LIT"] += entries - sum(self.counts.values())

    def draw_words(self, low: int, high: int) -> str:
        return " ".join(self.rng.choices(self.vocabulary, cum_weights=self.weights, k=self.rng.randint(low, high)))

    def draw_id(self, kind: str, max_number: int = 0) -> str:
        """Pick a target; low numbers are favoured, so some entries become hubs."""
        return f"{kind}-{1 + int((max_number or self.counts[kind]) * self.rng.random() ** 2):03d}"

    def draw_citation(self, source: str, bare: bool) -> str:
        kind = self.rng.choices(list(KINDS), [6, 4, 4, 5, 1, 1])[0]
        entry_id = self.draw_id(kind)
        directory = "" if kind == source else f"../{KINDS[kind][0]}/"
        return entry_id if bare else f"[{entry_id}]({directory}{entry_id}.md)"

    def draw_prose(self, kind: str, size: float, bare: bool = False) -> str:
        text = ""
        while len(text) < size:
            sentence = self.draw_words(8, 26).capitalize()
            if self.rng.random() < len(sentence) / KINDS[kind][3]:
                sentence += f" ({self.draw_citation(kind, bare)})"
            if self.rng.random() < 0.15:
                sentence += f", {self.rng.choice(FORMULAS)}"
            text += sentence + ". "
        return text.rstrip()

    def format_folded_scalar(self, key: str, text: str, indent: str = "") -> str:
        return f"{indent}{key}: >-\n{wrap_text(text, indent + '  ')}"

    def draw_front_matter(self, kind: str, number: int, title: str, status: str, date: str) -> str:
        rng, version = self.rng, self.rng.choice([1, 1, 1, 2, 2, 3, 6])
        lines = [f"number: {number}", f"status: {status}", f"formerly:\n- {kind}-tmp{number * 7919 % 16**5:05x}"]
        lines += [f"title: '{title}'", f"version: {version}", f"date: '{date}'"]
        if version > 1 or kind in ("LIT", "NOTE"):
            lines.append("history:")
            for step in range(1, version + 1):
                lines += [
                    f"- version: {step}\n  date: '{date}'",
                    self.format_folded_scalar("note", self.draw_prose(kind, 250, True), "  "),
                ]
        tags = sorted({self.vocabulary[400 + int(60 * rng.random() ** 2)] for _ in range(3)})
        lines.append(f"paper: LIT-{number:03d}" if kind == "NOTE" else "tags:\n- " + "\n- ".join(tags))
        if kind == "LIT":
            lines += [f"published: '{rng.randint(1950, 2025)}-01-01'", f"url: 'https://example.invalid/{number}'"]
            lines += [f"first_author: '{self.draw_words(1, 1).title()}'", f"keywords: ['{self.draw_words(1, 3)}']"]
            lines.append(self.format_folded_scalar("status_note", self.draw_prose(kind, 120)))
        if kind in ("CLAIM", "QUESTION", "CASE"):
            lines.append(f"line:\n- {self.vocabulary[rng.randrange(500, 520)]}")
        if kind == "CLAIM":
            lines += [
                "role: thesis\nwarrant: interpretive",
                self.format_folded_scalar("defeated_if", self.draw_prose(kind, 500, True)),
            ]
        if kind == "CASE":
            lines.append("standing: stipulated\nkind: construction")
        if kind == "THEORY" and status == "Proposed":
            lines.append(self.format_folded_scalar("promote_when", self.draw_prose(kind, 200, True)))
        for field, target, low, high in LINKS[kind]:
            # Links within a kind point only at lower numbers, which rules out cycles.
            max_number = number - 1 if target == kind else self.counts[target]
            if entry_ids := sorted(
                {self.draw_id(target, max_number) for _ in range(rng.randint(low, high) if max_number else 0)}
            ):
                lines.append(f"{field}:\n- " + "\n- ".join(entry_ids))
        return "\n".join([*lines, self.format_folded_scalar("summary", self.draw_prose(kind, 450))])

    def draw_claims_table(self) -> str:
        rows = ["| id | claim | strength | support |", "|---|---|---|---|"]
        for i in range(1, self.rng.randint(5, 12) + 1):
            # A few cells hold a pipe, escaped or raw, to exercise table parsers.
            pipe = self.rng.choices(["", r" p(y\|x)", " p(y|x)"], [96, 2, 2])[0]
            claim = self.draw_words(8, 24).capitalize() + pipe
            rows.append(f"| C{i} | {claim} | {self.rng.choice(STRENGTHS)} | §{i}; {self.draw_words(3, 18)} |")
        return "\n".join(rows)

    def draw_entry(self, kind: str, number: int) -> str:
        rng, (_, _, median, _, statuses) = self.rng, KINDS[kind]
        status, date = rng.choice(statuses.split()), f"2026-{rng.randint(1, 12):02d}-{rng.randint(1, 28):02d}"
        title = self.draw_words(4, 12 if kind in ("LIT", "NOTE") else 55).capitalize()
        blocks = [f"---\n{self.draw_front_matter(kind, number, title, status, date)}\n---"]
        blocks += [
            f"<!-- remark: {self.draw_id('CLAIM')} — {self.draw_words(6, 14)} -->" for _ in range(rng.randint(0, 3))
        ]
        blocks.append(f"# {kind}-{number:03d}: {title}")
        headings = SECTIONS[kind].split(",") + [f"Note of {date}: {self.draw_words(2, 6)}"] * (rng.random() < 0.3)
        size, hard_wrap = median * rng.lognormvariate(0, 0.55) / len(headings), rng.random() < 0.7
        for heading in headings:
            if heading == "Claims":
                blocks += ["## Claims", self.draw_claims_table()] if status == "Read" and rng.random() < 0.75 else []
                continue
            parts = 1 + int(size / 400)
            texts = [self.draw_prose(kind, size / parts - 60) or self.draw_words(5, 9) for _ in range(parts)]
            texts[1:] = [f"- **{self.draw_words(1, 4).capitalize()}.** {text}" for text in texts[1:]]
            texts = [wrap_text(text, "", "  " * (i > 0)) if hard_wrap else text for i, text in enumerate(texts)]
            blocks += [f"## {heading}", texts[0], "\n".join(texts[1:])]
        return "\n\n".join(filter(None, blocks)) + "\n"


def wrap_text(text: str, indent: str, hang: str = "") -> str:
    return textwrap.fill(
        text, 76, initial_indent=indent, subsequent_indent=indent + hang, break_long_words=False, break_on_hyphens=False
    )


def write_record(root: Path, entries: int, seed: int = 1) -> None:
    generator = TextGenerator(entries, seed)
    for kind, count in generator.counts.items():
        directory = root / "record" / KINDS[kind][0]
        directory.mkdir(parents=True)
        for number in range(1, count + 1):
            (directory / f"{kind}-{number:03d}.md").write_bytes(generator.draw_entry(kind, number).encode())


def add_checks(root: Path, count: int) -> None:
    """Give the first THEORY entries a check each, on one shared model, and quote each check's value."""
    for directory in ("checks", "models"):
        (root / directory).mkdir(exist_ok=True)
    (root / "models/model.py").write_text("def square(x):\n    return x * x\n")
    for number, path in enumerate(sorted(root.glob("record/theory.d/*.md"))[:count]):
        (root / f"checks/c{number}.py").write_text(CHECK.format(claim=path.stem, number=number))
        with path.open("a") as entry:
            entry.write(f"\nThe square is [{number**2}](value:c{number}.squares/square).\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", metavar="OUT", type=Path)
    parser.add_argument("--entries", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.entries < 10 or (args.output_directory / "record").exists():
        parser.error("needs --entries of 10 or more and an OUT without a record directory")
    write_record(args.output_directory, args.entries, args.seed)


if __name__ == "__main__":
    main()
