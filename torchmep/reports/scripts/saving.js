function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// As in csv_files.py: text is always quoted, and an apostrophe keeps a spreadsheet from running it as a formula.
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const isFormula = /^([\t\r]|\s*[=+\-@＝＋－＠])/.test(value) && !/^[+-]?\d+([.,]\d+)?$/.test(value);
  return `"${isFormula ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

// Excel needs the byte order mark to read UTF-8.
function saveCsv(name, rows) {
  download(`${name}.csv`, "text/csv", `\ufeff${rows.map((row) => row.map(csvCell).join(",")).join("\n")}\n`);
}
