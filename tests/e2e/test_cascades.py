"""Foreign-key effects that the server does not log, as everyday traffic."""

import random

from harness import DESTINATIONS, destinations, sources

pytestmark = sources("mariadb")
TABLES = (
    "CREATE TABLE carts (id int PRIMARY KEY)",
    "CREATE TABLE items (id int PRIMARY KEY, cart int, n int,"
    " FOREIGN KEY (cart) REFERENCES carts (id) ON DELETE CASCADE ON UPDATE CASCADE)",
    "CREATE TABLE options (id int PRIMARY KEY, item int, FOREIGN KEY (item) REFERENCES items (id) ON DELETE CASCADE)",
    "CREATE TABLE remarks (id int PRIMARY KEY, item int, FOREIGN KEY (item) REFERENCES items (id) ON DELETE SET NULL)",
)


def traffic(first: int, last: int):
    chance, carts = random.Random(first), []
    for n in range(first, last):
        carts.append(n)
        yield f"INSERT INTO carts VALUES ({n})"
        yield f"INSERT INTO items VALUES ({2 * n}, {n}, 0), ({2 * n + 1}, {n}, 0)"
        yield f"INSERT INTO options VALUES ({n}, {2 * n})"
        yield f"INSERT INTO remarks VALUES ({n}, {2 * n + 1})"
        cart = chance.choice(carts)
        yield chance.choice(
            [
                f"DELETE FROM carts WHERE id IN ({cart}, {chance.choice(carts)})",
                f"UPDATE carts SET id = -id WHERE id = {cart}",
                f"UPDATE items SET cart = {n}, n = n + 1 WHERE cart = {cart}",
                f"DELETE FROM items WHERE id = {2 * cart + chance.randrange(2)}",
            ]
        )


@destinations(*DESTINATIONS)
def test_cascades_need_no_copy_and_reach_history(seam, source, destination):
    source.execute(*TABLES)
    seam.tables["*"] = {"history": True}
    seam.sync()
    copies = seam.stored().count("'op': 'copy'")
    source.execute(*traffic(1, 150))
    seam.sync()
    assert seam.stored().count("'op': 'copy'") == copies
    for table in ("items", "options", "remarks"):
        assert destination.rows(f"{table}__history", "id", "_weld_valid_to IS NULL") == destination.live(table, "id")
    assert destination.rows("options__history", "id", "_weld_op = 'delete'") == destination.deleted("options", "id")


def test_cascades_during_copies_and_pauses(seam, source):
    source.execute(*TABLES, *traffic(1, 100))
    seam.env["SEAM_CHUNK_ROWS"] = 5
    seam.start()
    source.execute(*traffic(100, 200))
    seam.wait_equal()
    for first, command in enumerate([("pause", "shop.items"), ("resume", "shop.items"), ("resync", "shop.options")], 2):
        seam(*command)
        source.execute(*traffic(100 * first, 100 * first + 100))
    seam.wait_equal()
