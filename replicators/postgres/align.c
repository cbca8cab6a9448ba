#include "replicators/postgres/align.h"

#include "replicators/postgres/types.h"

/* Columns keep their order and never come back, so the relation's are a subsequence of these. */
typedef struct {
    int number;
    const SeamColumn *known, *current; /* NULL where it is absent */
} Candidate;

enum { IMPOSSIBLE = -1, SAME_NAME = 4, NAME_UNKNOWN = 1, SAME_TYPE = 1 };

static GArray *list_candidates(const SeamTable *known, const SeamRelation *relation, const SeamTable *current) {
    int used = (int)seam_json_integer(known->notes, "attributes");
    int last = current ? (int)seam_json_integer(current->notes, "attributes") : used + relation->count;
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
    for (int number = 1; number <= MAX(used, last); number++) {
        Candidate candidate = {number, seam_postgres_column_numbered(known, number),
                               seam_postgres_column_numbered(current, number)};
        if (candidate.known || candidate.current || number > used)
            g_array_append_val(candidates, candidate);
    }
    return candidates;
}

static bool is_generated(const SeamColumn *column) {
    return column && json_object_get(column->notes, "generated");
}

static bool is_named(const SeamColumn *column, const SeamRelationColumn *sent) {
    return column && g_str_equal(column->name, sent->name);
}

static bool is_typed(const SeamColumn *column, const SeamRelationColumn *sent) {
    return column && seam_postgres_note(column, "type") == sent->type;
}

static int likeness(const Candidate *candidate, const SeamRelationColumn *sent) {
    if (candidate->current && seam_postgres_is_computed(candidate->current) && !is_named(candidate->current, sent))
        return IMPOSSIBLE;
    int score = is_typed(candidate->known, sent) || is_typed(candidate->current, sent) ? SAME_TYPE : 0;
    if (is_named(candidate->known, sent) || is_named(candidate->current, sent))
        return score + SAME_NAME;
    return candidate->known || candidate->current ? score : NAME_UNKNOWN;
}

/* It may have been dropped already, be left out of the log, or, with nothing after it, not have been added yet. */
static bool may_be_absent(const Candidate *candidate, bool at_end) {
    return !candidate->current || is_generated(candidate->known) || is_generated(candidate->current) ||
           (at_end && !candidate->known);
}

int *seam_postgres_align(const SeamTable *known, const SeamRelation *relation, const SeamTable *current) {
    g_autoptr(GArray) list = list_candidates(known, relation, current);
    const Candidate *candidates = (const Candidate *)list->data;
    int count = (int)list->len, sent = relation->count, width = sent + 1;
    /* best[i][j]: the highest score for matching the candidates from i on with the sent columns from j on. */
    g_autofree int16_t *best = g_new0(int16_t, (size_t)(count + 1) * width);
    g_autofree bool *matches = g_new0(bool, (size_t)(count + 1) * width);
    for (int j = 0; j < sent; j++)
        best[count * width + j] = IMPOSSIBLE;
    for (int i = count - 1; i >= 0; i--)
        for (int j = sent; j >= 0; j--) {
            int at = i * width + j;
            int skipping = may_be_absent(&candidates[i], j == sent) ? best[at + width] : IMPOSSIBLE;
            int score = j < sent && best[at + width + 1] >= 0 ? likeness(&candidates[i], &relation->columns[j]) : -1;
            int matching = score < 0 ? IMPOSSIBLE : score + best[at + width + 1];
            matches[at] = matching >= 0 && matching >= skipping;
            best[at] = (int16_t)MAX(matching, skipping);
        }
    if (best[0] == IMPOSSIBLE)
        return NULL;
    int *numbers = g_new0(int, width);
    for (int i = 0, j = 0; j < sent; i++)
        if (matches[i * width + j])
            numbers[j++] = candidates[i].number;
    return numbers;
}
