"""Operations on the owner's memory and skills."""

from typing import Literal

from towpath._client.base import Caller, parsed, subpath
from towpath._client.sans_io import Operation, Plan
from towpath.models.documents import Document, DocumentList

Shelf = Literal["memory", "skills"]


class LibraryApi(Caller):
    """`/v1/memory` and `/v1/skills`."""

    @Operation
    def documents(self, shelf: Shelf) -> Plan[list[Document]]:
        """Every file of your memory or your skills."""
        return (yield from self._read(DocumentList, f"/v1/{shelf}")).items

    @Operation
    def document(self, shelf: Shelf, path: str) -> Plan[Document]:
        """One file, such as `AGENTS.md` in memory or `NAME/SKILL.md` in skills."""
        return self._read(Document, f"/v1/{shelf}/{subpath(path)}")

    @Operation
    def put_document(self, shelf: Shelf, path: str, text: str) -> Plan[Document]:
        """Write one file, in place of any that has its path."""
        return parsed(Document, (yield from self._call("PUT", f"/v1/{shelf}/{subpath(path)}", json={"text": text})))

    @Operation
    def delete_document(self, shelf: Shelf, path: str) -> Plan[None]:
        """Remove one file or, by its name, a whole skill."""
        yield from self._call("DELETE", f"/v1/{shelf}/{subpath(path)}")
