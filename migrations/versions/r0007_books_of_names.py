"""A name holds one book for each GPU type.

Each name keeps the one book that it had, and moving it back goes where it would have gone.
"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_DELETED = "unknown GPU"  # nothing records the type of a book that has been deleted
_MOVES = """
SELECT m.name, m.step, m.book_id, m.back_step, b.gpu
FROM name_moves m LEFT JOIN books b ON b.id = m.book_id ORDER BY m.step
"""


def upgrade() -> None:
    op.add_column("name_moves", sa.Column("books", sa.JSON, nullable=False, server_default="{}"))
    op.add_column("name_moves", sa.Column("undo", sa.JSON, nullable=False, server_default="{}"))
    connection = op.get_bind()
    moves = {(row.name, row.step): row for row in connection.execute(sa.text(_MOVES))}
    books = {key: {row.gpu or _DELETED: row.book_id} if row.book_id else {} for key, row in moves.items()}
    undo = {}
    for name, step in dict(moves.keys()).items():  # the last step of each name
        while step is not None:
            earlier = moves[name, step].back_step
            undo[name, step] = dict.fromkeys(books[name, step]) | books.get((name, earlier), {})
            step = earlier
    table = sa.table(
        "name_moves", *map(sa.column, ("name", "step")), *(sa.column(x, sa.JSON) for x in ("books", "undo"))
    )
    for name, step in moves:
        update = table.update().where(table.c.name == name, table.c.step == step)
        connection.execute(update.values(books=books[name, step], undo=undo.get((name, step), {})))
    with op.batch_alter_table("name_moves") as batch:
        batch.drop_column("back_step")
