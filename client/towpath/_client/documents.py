"""Operations on the owner's memory and skills."""

from typing import Literal

from towpath._client.base import BaseClient, parsed, subpath
from towpath._client.sans_io import Operation, Steps
from towpath.models.documents import Document, DocumentList

Collection = Literal["memory", "skills"]


class DocumentOperations(BaseClient):
    """`/v1/memory` and `/v1/skills`."""

    @Operation
    def documents(self, shelf: Collection) -> Steps[list[Document]]:
        """Every file of your memory or your skills."""
        return (yield from self._read(DocumentList, f"/v1/{shelf}")).items

    @Operation
    def document(self, shelf: Collection, path: str) -> Steps[Document]:
        """One file, such as `AGENTS.md` in memory or `NAME/SKILL.md` in skills."""
        return self._read(Document, f"/v1/{shelf}/{subpath(path)}")

    @Operation
    def put_document(self, shelf: Collection, path: str, text: str) -> Steps[Document]:
        """Write one file, in place of any that has its path."""
        return parsed(Document, (yield from self._call("PUT", f"/v1/{shelf}/{subpath(path)}", json={"text": text})))

    @Operation
    def delete_document(self, shelf: Collection, path: str) -> Steps[None]:
        """Remove one file or, by its name, a whole skill."""
        yield from self._call("DELETE", f"/v1/{shelf}/{subpath(path)}")
