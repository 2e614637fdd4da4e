"""Small documents in real formats."""

import io
import zipfile
from email.message import EmailMessage

import openpyxl


def pdf(text):
    drawing = f"BT /F1 12 Tf 72 720 Td ({text}) Tj ET"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources <</Font<</F1 5 0 R>>>> >>",
        f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    body, table = "%PDF-1.4\n", "xref\n0 6\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    return f"{body}{table}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n".encode()


def docx(text):
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as archive:
        paragraph = f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"
        archive.writestr(
            "word/document.xml", f'<w:document xmlns:w="{namespace}"><w:body>{paragraph}</w:body></w:document>'
        )
    return saved.getvalue()


def mail(body, attachments):
    message = EmailMessage()
    message["From"], message["Subject"] = "office@example.com", "Papers"
    message.set_content(body)
    for name, content in attachments.items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message.as_bytes()


def xlsx(*rows):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Clause"])
    for row in rows:
        book.active.append(row)
    book.save(saved)
    return saved.getvalue()
