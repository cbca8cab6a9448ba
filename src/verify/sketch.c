#include "verify/sketch.h"

#define PRIME ((UINT64_C(1) << 61) - 1)

enum { PARTS = 3, PART_BITS = 15, CELLS = PARTS << PART_BITS };
G_STATIC_ASSERT(PARTS *PART_BITS + SEAM_SKETCH_SPARE_BITS == SEAM_SKETCH_KEY_BITS);

typedef struct {
    uint64_t weight, by_key, by_square;
} Cell;

struct SeamSketch {
    Cell cells[CELLS];
};

/* Of a number below twice the prime. */
static inline uint64_t reduce(uint64_t number) {
    return number >= PRIME ? number - PRIME : number;
}

static inline uint64_t multiply(uint64_t a, uint64_t b) {
    __uint128_t product = (__uint128_t)a * b;
    return reduce((uint64_t)(product & PRIME) + (uint64_t)(product >> 61));
}

/* By Fermat's little theorem. */
static uint64_t divide(uint64_t number, uint64_t by) {
    for (uint64_t exponent = PRIME - 2; exponent; exponent >>= 1, by = multiply(by, by))
        if (exponent & 1)
            number = multiply(number, by);
    return number;
}

static inline void add(Cell *cell, Cell more) {
    *cell = (Cell){reduce(cell->weight + more.weight), reduce(cell->by_key + more.by_key),
                   reduce(cell->by_square + more.by_square)};
}

static Cell negated(Cell cell) {
    return (Cell){PRIME - cell.weight, PRIME - cell.by_key, PRIME - cell.by_square};
}

static inline Cell *cell_of(SeamSketch *sketch, uint64_t key, int part) {
    return &sketch->cells[(part << PART_BITS) + (key >> part * PART_BITS) % (1 << PART_BITS)];
}

SeamSketch *seam_sketch_new(void) {
    return g_new0(SeamSketch, 1);
}

void seam_sketch_free(SeamSketch *sketch) {
    g_free(sketch);
}

void seam_sketch_add(SeamSketch *sketch, uint64_t key, uint64_t row) {
    Cell cell = {row % (PRIME - 1) + 1};
    cell.by_key = multiply(cell.weight, key);
    cell.by_square = multiply(cell.by_key, key);
    for (int part = 0; part < PARTS; part++)
        add(cell_of(sketch, key, part), cell);
}

/* If the cell holds one key alone, takes that key out of all its cells. */
static void peel(SeamSketch *sketch, Cell cell, GArray *keys) {
    if (cell.weight == 0 || multiply(cell.by_key, cell.by_key) != multiply(cell.weight, cell.by_square))
        return;
    uint64_t key = divide(cell.by_key, cell.weight);
    g_array_append_val(keys, key);
    for (int part = 0; part < PARTS; part++)
        add(cell_of(sketch, key, part), negated(cell));
}

GArray *seam_sketch_difference(SeamSketch *sketch, const SeamSketch *other) {
    g_autoptr(GArray) keys = g_array_new(false, false, sizeof(uint64_t));
    for (int i = 0; i < CELLS; i++) {
        add(&sketch->cells[i], negated(other->cells[i]));
    }
    for (int i = 0; i < CELLS; i++)
        peel(sketch, sketch->cells[i], keys);
    /* Taking a key out may leave another alone in one of its cells. */
    for (guint i = 0; i < keys->len && keys->len <= CELLS; i++)
        for (int part = 0; part < PARTS; part++)
            peel(sketch, *cell_of(sketch, g_array_index(keys, uint64_t, i), part), keys);
    for (int i = 0; i < CELLS; i++)
        if (sketch->cells[i].weight || sketch->cells[i].by_key)
            return NULL;
    return g_steal_pointer(&keys);
}
