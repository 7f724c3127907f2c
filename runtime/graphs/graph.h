/* A graph, for the files of this folder alone.
 *
 * It is a list of prepared launches and copies, which any back end can replay one by one. Where the back end has
 * chains, the graph also keeps one that mirrors the list, and starts that instead unless a launch must be timed. */
#ifndef KRN_RUNTIME_GRAPHS_GRAPH_H
#define KRN_RUNTIME_GRAPHS_GRAPH_H

#include "runtime/devices/device.h"
#include "runtime/graphs/record.h"
#include "runtime/launches/prepared.h"

/* A launch, or else a copy. It owns the launch, and a reference to each array's memory. */
struct node {
    krn_launch *launch;
    krn_array to, from; /* `from` has no memory where the node zeroes `to` */
};

/* What the chain has for a node. */
struct mirror {
    const void *binary; /* NULL unless it is a launch that has threads */
    struct copying copying;
};

/* An array that was made while recording. The latest to have had its memory is the one described. */
struct local {
    struct local *next;
    krn_array array;   /* which owns a reference */
    size_t references; /* that the graph holds to its memory */
    size_t first_node; /* those before it use the memory for other arrays */
    bool is_reused;
};

struct krn_graph {
    krn_device *root;
    enum { GRAPH_RECORDING, GRAPH_READY, GRAPH_SPOILED } state;
    struct recording recording;
    struct local *locals;
    struct node *nodes;
    size_t count, capacity;
    uint64_t last_serial; /* of the queue of its latest start */

    void *chain;
    struct mirror *mirrors;   /* for each node */
    struct variant **watched; /* room for one of each node */
};

/* ---- record.c ---- */

/* Returns the launch, which may be NULL, unless that has host arrays. It is then freed, with an error. */
krn_launch *graph_admit_launch(krn_launch *launch, krn_error **error);

struct node node_of_copy(const krn_array *to, const krn_array *from);

/* Accepts a zeroed one. */
void node_free(struct node *node);

/* Whether it has been recorded to its end. */
bool graph_admits(const krn_graph *graph, krn_error **error);

/* Records another graph's nodes again. */
krn_status graph_add_graph(krn_graph *graph, const krn_graph *other, krn_error **error);

/* ---- change.c ---- */

/* As krn_graph_replace, in the first `node_count` nodes, for pairs that have been checked. */
krn_status graph_replace(krn_graph *graph, size_t node_count, krn_array *const *before, krn_array *const *after,
                         size_t count, krn_error **error);

/* ---- start.c ---- */

/* Makes the chain mirror the nodes, if the back end has chains. */
krn_status graph_update_chain(krn_graph *graph, krn_error **error);
void graph_free_chain(krn_graph *graph);

#endif
