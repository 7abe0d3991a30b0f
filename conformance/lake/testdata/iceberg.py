"""Reads Iceberg tables with PyIceberg. Its argument is a JSON object of settings. Each line of input asks for some
columns of a table, by its name in the catalog or by its folder, and is answered by a line with the rows as text."""
import json
import sys

from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import StaticTable

settings = json.loads(sys.argv[1])
catalog = RestCatalog("lake", **settings)
for line in sys.stdin:
    ask = json.loads(line)
    name, columns = ask["table"], ask["columns"]
    table = StaticTable.from_metadata(name, settings) if "://" in name else catalog.load_table(name)
    rows = table.scan(row_filter=ask["where"] or "true", selected_fields=tuple(columns)).to_arrow().to_pylist()
    print(json.dumps(["|".join("" if row[c] is None else str(row[c]) for c in columns) for row in rows]), flush=True)
