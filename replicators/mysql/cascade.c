#include "replicators/mysql/cascade.h"

/* One foreign key. */
typedef struct {
    SeamTable *child;
    const SeamReference *reference;
    bool followed;
    bool bytewise; /* the engine's comparison of values finds the same rows as the server's */
} Edge;

typedef struct {
    Edge edge;
    int count;
    int *parent_columns, *child_columns;
    SeamValue *values, *new_values;
    bool has_columns; /* all were found, with values of the same type on both sides */
    bool reached[2];  /* since the last finish: by updates, and by deletes */
    bool missed;      /* ... with values that were not known */
} Link;

struct SeamMysqlCascades {
    SeamMysqlDelivery *delivery;
    const SeamMysqlTableMap *map;
    GArray *links;
};

static void edge_clear(void *edge) {
    seam_table_unref(((Edge *)edge)->child);
}

static void edges_free(void *edges) {
    g_array_unref(edges);
}

static char *parent_key(const char *schema, const char *name) {
    return g_strdup_printf("%zu %s%s", strlen(schema), schema, name);
}

static Edge edge_of(const SeamTable *child, const SeamReference *reference, bool followed) {
    Edge edge = {seam_table_ref(child), reference, followed, true};
    for (char **name = reference->columns; *name; name++) {
        int column = seam_mysql_find_column(child, *name);
        edge.bytewise = edge.bytewise && column >= 0 && seam_mysql_column_is_bytewise(&child->columns[column]);
    }
    return edge;
}

static void add_edges(GHashTable *parents, const SeamTable *child, bool followed) {
    for (guint i = 0; i < child->references->len; i++) {
        const SeamReference *reference = child->references->pdata[i];
        g_autofree char *key = parent_key(reference->parent_schema, reference->parent_name);
        GArray *edges = g_hash_table_lookup(parents, key);
        if (!edges) {
            edges = g_array_new(false, false, sizeof(Edge));
            g_array_set_clear_func(edges, edge_clear);
            g_hash_table_insert(parents, g_steal_pointer(&key), edges);
        }
        Edge edge = edge_of(child, reference, followed);
        g_array_append_val(edges, edge);
    }
}

static void refresh_edges(SeamMysqlDelivery *delivery) {
    const SeamMysqlSource *source = delivery->source;
    uint64_t generation = seam_capture_generation(delivery->capture);
    if (delivery->edges && delivery->edges_generation == generation && delivery->edges_listings == source->listings)
        return;
    g_clear_pointer(&delivery->edges, g_hash_table_unref);
    delivery->edges = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, edges_free);
    delivery->edges_generation = generation;
    delivery->edges_listings = source->listings;
    g_autoptr(GPtrArray) followed = seam_capture_tables(delivery->capture);
    for (guint i = 0; i < followed->len; i++)
        add_edges(delivery->edges, followed->pdata[i], true);
    for (guint i = 0; i < source->children->len; i++) {
        const SeamTable *child = source->children->pdata[i];
        if (!seam_capture_find_name(delivery->capture, child->schema, child->name))
            add_edges(delivery->edges, child, false);
    }
}

static const GArray *edges_to(const SeamMysqlDelivery *delivery, const char *schema, const char *name) {
    static const GArray none = {0};
    g_autofree char *key = parent_key(schema, name);
    const GArray *edges = g_hash_table_lookup(delivery->edges, key);
    return edges ? edges : &none;
}

bool seam_mysql_has_children(SeamMysqlDelivery *delivery, const char *schema, const char *name) {
    refresh_edges(delivery);
    return edges_to(delivery, schema, name)->len > 0;
}

static void link_clear(void *data) {
    Link *link = data;
    edge_clear(&link->edge);
    g_free(link->parent_columns);
    g_free(link->child_columns);
    g_free(link->values);
    g_free(link->new_values);
}

static Link link_of(const Edge *edge, SeamMysqlTableMap *map) {
    int count = (int)g_strv_length(edge->reference->columns);
    Link link = {*edge, count, g_new(int, count), g_new(int, count), g_new(SeamValue, count), g_new(SeamValue, count),
                 true};
    seam_table_ref(edge->child);
    for (int i = 0; i < count; i++) {
        int parent = link.parent_columns[i] = seam_mysql_table_map_find(map, edge->reference->parent_columns[i]);
        int child = link.child_columns[i] = seam_mysql_find_column(edge->child, edge->reference->columns[i]);
        link.has_columns = link.has_columns && parent >= 0 && child >= 0 &&
                           seam_mysql_field_adapt(&map->columns[parent].field, &edge->child->columns[child]) &&
                           !seam_mysql_has_labels(map->columns[parent].field.type.family);
    }
    return link;
}

SeamMysqlCascades *seam_mysql_cascades_new(SeamMysqlDelivery *delivery, SeamMysqlTableMap *map) {
    refresh_edges(delivery);
    const GArray *edges = edges_to(delivery, map->schema, map->name);
    SeamMysqlCascades *cascades = g_new(SeamMysqlCascades, 1);
    *cascades = (SeamMysqlCascades){delivery, map, g_array_new(false, false, sizeof(Link))};
    g_array_set_clear_func(cascades->links, link_clear);
    for (guint i = 0; i < edges->len; i++) {
        Link link = link_of(&g_array_index(edges, Edge, i), map);
        g_array_append_val(cascades->links, link);
    }
    return cascades;
}

void seam_mysql_cascades_free(SeamMysqlCascades *cascades) {
    g_array_unref(cascades->links);
    g_free(cascades);
}

static SeamAction action_of(const SeamReference *reference, bool deletes) {
    return deletes ? reference->on_delete : reference->on_update;
}

/* Fills the link's values, and says whether the row can have had children that it affects. */
static bool gather(Link *link, const SeamMysqlTableMap *map, const SeamValue *before, const SeamValue *after,
                   bool *known) {
    bool changed = !after;
    *known = link->has_columns;
    for (int i = 0; i < link->count; i++) {
        int column = link->parent_columns[i];
        if (column < 0)
            return true;
        const SeamMysqlField *field = &map->columns[column].field;
        if (before[column].kind == SEAM_VALUE_NULL && !seam_mysql_is_date(field->type.family))
            return false;
        *known = *known && before[column].kind == SEAM_VALUE_SET;
        changed = changed || (after[column].kind != SEAM_VALUE_UNCHANGED &&
                              !seam_value_identical(field->seam_type, &before[column], &after[column]));
        link->values[i] = before[column];
        bool copies = after && link->edge.reference->on_update == SEAM_ACTION_CASCADE;
        link->new_values[i] = copies ? after[column] : (SeamValue){SEAM_VALUE_NULL};
    }
    return changed;
}

bool seam_mysql_cascades_row(SeamMysqlCascades *cascades, const SeamValue *before, const SeamValue *after,
                             GError **error) {
    SeamCapture *capture = cascades->delivery->capture;
    for (guint i = 0; i < cascades->links->len; i++) {
        Link *link = &g_array_index(cascades->links, Link, i);
        SeamAction action = action_of(link->edge.reference, !after);
        bool known = false;
        if (action == SEAM_ACTION_NONE || !gather(link, cascades->map, before, after, &known))
            continue;
        link->reached[!after] = true;
        link->missed = link->missed || !known;
        bool deletes = !after && action == SEAM_ACTION_CASCADE;
        if (known && link->edge.followed &&
            !seam_capture_cascade(capture, link->edge.child, link->count, link->child_columns, link->values,
                                  deletes ? NULL : link->new_values, error))
            return false;
    }
    return true;
}

/* A foreign key that a cascade passes. */
typedef struct {
    const Edge *edge;
    bool parent_deleted;
    bool exact; /* so far, the engine knows just which rows are concerned */
} Visit;

static void plan_visit(GArray *visits, Visit visit) {
    visit.exact = visit.exact && visit.edge->followed && visit.edge->bytewise;
    for (guint i = 0; i < visits->len; i++) {
        const Visit *earlier = &g_array_index(visits, Visit, i);
        if (earlier->edge == visit.edge && earlier->parent_deleted == visit.parent_deleted &&
            earlier->exact == visit.exact)
            return;
    }
    if (action_of(visit.edge->reference, visit.parent_deleted) != SEAM_ACTION_NONE)
        g_array_append_val(visits, visit);
}

static bool overlap(char *const *some, char *const *others) {
    for (; *some; some++)
        for (char *const *other = others; *other; other++)
            if (seam_mysql_same_name(*some, *other))
                return true;
    return false;
}

/* Generated columns may be computed from those that a foreign key sets. */
static bool repair_child(SeamCapture *capture, const Visit *visit, bool deletes, GError **error) {
    const SeamTable *child = visit->edge->child;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (char **name = visit->edge->reference->columns; *name && !visit->exact; name++)
        g_ptr_array_add(names, *name);
    for (int i = 0; i < child->column_count && !deletes; i++)
        if (seam_json_flag(child->columns[i].notes, "generated"))
            g_ptr_array_add(names, child->columns[i].name);
    g_ptr_array_add(names, NULL);
    return names->len == 1 || seam_mysql_repair(capture, child, (char **)names->pdata, error);
}

static bool walk(SeamMysqlDelivery *delivery, Visit first, GError **error) {
    g_autoptr(GArray) visits = g_array_new(false, false, sizeof(Visit));
    refresh_edges(delivery);
    plan_visit(visits, first);
    for (guint i = 0; i < visits->len; i++) {
        Visit visit = g_array_index(visits, Visit, i);
        const SeamReference *reference = visit.edge->reference;
        bool deletes = visit.parent_deleted && reference->on_delete == SEAM_ACTION_CASCADE;
        if (visit.edge->followed && !repair_child(delivery->capture, &visit, deletes, error))
            return false;
        const GArray *edges = edges_to(delivery, visit.edge->child->schema, visit.edge->child->name);
        for (guint j = 0; j < edges->len; j++) {
            const Edge *edge = &g_array_index(edges, Edge, j);
            if (deletes || overlap(reference->columns, edge->reference->parent_columns))
                plan_visit(visits, (Visit){edge, deletes, visit.exact});
        }
    }
    return true;
}

void seam_mysql_cascades_unknown(SeamMysqlCascades *cascades) {
    for (guint i = 0; i < cascades->links->len; i++) {
        Link *link = &g_array_index(cascades->links, Link, i);
        link->reached[0] = link->reached[1] = link->missed = true;
    }
}

bool seam_mysql_cascades_finish(SeamMysqlCascades *cascades, GError **error) {
    for (guint i = 0; i < cascades->links->len; i++) {
        Link *link = &g_array_index(cascades->links, Link, i);
        for (int deletes = 0; deletes < 2; deletes++)
            if (link->reached[deletes] &&
                !walk(cascades->delivery, (Visit){&link->edge, deletes, !link->missed}, error))
                return false;
        link->reached[0] = link->reached[1] = link->missed = false;
    }
    return true;
}

bool seam_mysql_cascades_missed(SeamMysqlDelivery *delivery, const SeamTable *child, const SeamReference *reference,
                                GError **error) {
    Edge edge = edge_of(child, reference, true);
    bool walked = walk(delivery, (Visit){&edge, true}, error) && walk(delivery, (Visit){&edge, false}, error);
    edge_clear(&edge);
    return walked;
}
