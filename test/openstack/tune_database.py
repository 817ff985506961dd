"""Makes a newly migrated SQLite database fit for Keystone or Heat."""
import re
import sqlite3
import sys


def never_reuse_ids(database):
    """SQLite gives a deleted row's id to the next, and Heat then takes one resource's properties for another's."""
    for name, sql in database.execute("select name, sql from sqlite_master where type = 'table'").fetchall():
        if not re.search(r"\bid INTEGER NOT NULL", sql):
            continue
        query = "select sql from sqlite_master where type = 'index' and tbl_name = ? and sql is not null"
        indexes = [index for (index,) in database.execute(query, (name,))]
        table = sql.replace("PRIMARY KEY (id)", "PRIMARY KEY (id AUTOINCREMENT)")
        database.executescript(";".join([f'drop table "{name}"', table, *indexes]))


database = sqlite3.connect(sys.argv[1])
if "--never-reuse-ids" in sys.argv:
    never_reuse_ids(database)
database.execute("pragma journal_mode = wal")
database.close()
