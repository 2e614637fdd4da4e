"""What a model is shown of one item, and the text that its quotes must come from."""

from collections.abc import Sequence
from dataclasses import dataclass

from towpath_graphs.tables import wording
from towpath_graphs.tables.evidence import Evidence
from towpath_store.citations.quotes import Source
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath
from towpath_store.tables.placeholders import Template, cell_text
from towpath_store.tables.records import Item, Manifest


@dataclass(frozen=True)
class Shown:
    """`inline` is the prompt with a row's cells in it. Otherwise `text` goes before `prompt`."""

    prompt: str
    text: str
    evidence: Evidence
    inline: str | None = None
    name: str | None = None
    warnings: Sequence[str] = ()

    @property
    def whole(self) -> str:
        return self.inline or self.beside(self.text)

    def beside(self, text: str) -> str:
        """The prompt after some text of the item. A small model follows best what it has read last."""
        return f"{wording.item(text, self.name, self.warnings)}\n\n{self.prompt}"


class Items:
    """Loads the items of one map."""

    def __init__(self, manifest: Manifest, files: JobFiles) -> None:
        self._files, self._prompt, self._columns = files, manifest.request.prompt, manifest.columns
        self._template = Template(self._prompt, manifest.columns) if manifest.source else None
        self._context = f"\n\n{manifest.context}" if manifest.context else ""

    async def shown(self, item: Item) -> Shown:
        if template := self._template:
            source = Source("\n".join(cell_text(item.cells[place]) for place in template.shown))
            inline = template.filled(item.cells) + self._context if template.named else None
            evidence = Evidence(source, labels=self._columns)
            return Shown(template.unfilled() + self._context, template.as_text(item.cells), evidence, inline)
        if (reading := await self._files.reading(JobPath.input(str(item.key)))) is None:
            raise FileNotFoundError(f"the job has no input {item.key!r}")
        text, warnings = reading.text or "", [warning.message for warning in reading.warnings]
        evidence = Evidence(Source(text, reading.page_starts))
        return Shown(self._prompt + self._context, text, evidence, name=str(item.key), warnings=warnings)
