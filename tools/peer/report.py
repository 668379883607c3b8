"""Writes Markdown as the results come, and remembers whether any was a failure."""

from programs import OutOfTime

MAX_ERROR_LENGTH = 400


class Report:
    def __init__(self) -> None:
        self.failures = self.cuts = 0
        self.block = ""  # the kind of the last line; a new kind needs a blank line

    def write(self, block: str, line: str) -> None:
        gap = "\n" if self.block and block != self.block else ""
        self.block = block
        print(gap + line, flush=True)

    def heading(self, title: str) -> None:
        self.write(title, f"## {title}")

    def item(self, text: str) -> None:
        self.write("list", f"- {' '.join(text.split())}")

    def row(self, columns: dict[str, str], *cells: object) -> None:
        """Writes a table's row, after its head if it is the first.

        columns maps each title to its alignment, --- or --:.
        """
        head = table_line(*columns)
        if self.block != head:
            self.write(head, f"{head}\n|{'|'.join(columns.values())}|")
        self.write(head, table_line(*cells))

    def problem(self, error: Exception) -> str:
        """Counts an error, and returns the words for it."""
        if isinstance(error, OutOfTime):
            self.cuts += 1
            return f"**cut:** {error}"
        self.failures += 1
        return f"**failed:** {str(error)[:MAX_ERROR_LENGTH]}"


def table_line(*cells: object) -> str:
    texts = [" ".join(str(cell).split()).replace("|", r"\|") for cell in cells]
    return f"| {' | '.join(texts)} |"
