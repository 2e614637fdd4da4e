"""`towpath inspect` shows what agents would read, and `doctor` what reading needs."""

import json

from tests.store.reading.samples import zipped
from tests.support.documents import pdf
from towpath_cli.doctor.documents import check_documents


def test_inspect_prints_the_text_and_warns_of_what_is_left_out(towpath, home):
    (home / "a.pdf").write_bytes(pdf("The lease renews."))
    assert towpath("inspect", "a.pdf", "-n").out == "     1\t[Page 1]\n     2\tThe lease renews.\n"

    (home / "a.zip").write_bytes(zipped({"red.txt": "\x1b[31mRed", "bad.docx": "no"}))
    shown = towpath("inspect", "a.zip", code=1)
    assert "==> a.zip.files/red.txt <==\nRed\n" in shown.out
    assert shown.err.startswith("Warning: a.zip.files/bad.docx: Its content is not DOCX")
    assert json.loads(towpath("inspect", "a.zip", "--json", code=1).out)["items"][2]["text"] is None
    assert "does not exist" in towpath("inspect", "gone.pdf", code=2).err


def test_doctor_names_the_install_command_and_a_folder_that_is_missing(home, monkeypatch):
    monkeypatch.setenv("PATH", str(home))
    monkeypatch.setenv("TOWPATH_FOLDERS", f"here={home},gone={home / 'gone'}")
    scans, here, gone = check_documents()
    assert (scans.level, here.level, gone.level) == ("note", "ok", "problem")
    assert "apt install tesseract-ocr" in scans.detail
