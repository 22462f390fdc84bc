/* Runs Tilery's saved programs on a simulated device. See docs/c.md. */
#ifndef TILERY_H
#define TILERY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* After any status but TILERY_OK, tilery_last_error says why, and the program still works. */
typedef enum {
    TILERY_OK = 0,
    TILERY_BAD_ARGUMENT = 1,
    TILERY_BAD_FILE = 2,
    TILERY_OUT_OF_MEMORY = 3, /* On a tile, or on the host. */
    TILERY_RUN_FAILED = 4,    /* An index was out of range, or a vertex failed. */
    TILERY_INTERNAL_ERROR = 5
} tilery_status;

/* A program with its own device. Threads may share one, and their runs then take turns. */
typedef struct tilery_program tilery_program;

/* An input or an output, in row-major order. The pointers last as long as the program. */
typedef struct {
    const char *name;
    const char *dtype; /* NumPy's name, such as "float32". */
    size_t rank;
    const size_t *shape;
    size_t bytes;
} tilery_tensor;

/* The simulated cost of one run. */
typedef struct {
    uint64_t cycles;
    uint64_t device_cycles; /* Without transfers to and from the host. */
    uint64_t exchange_bytes;
    uint64_t peak_tile_bytes; /* On the fullest tile. */
} tilery_cost;

/* One shard's operands and results. The pointers last until the vertex returns. */
typedef struct {
    size_t tile;
    size_t input_count;
    const void *const *inputs;
    const size_t *input_bytes;
    size_t output_count;
    void *const *outputs;
    const size_t *output_bytes;
} tilery_shard;

/* The code of a custom vertex. `run` fills every output and returns 0, or else fails the run. It is
 * called on several threads at once, and must not call Tilery. */
typedef struct {
    const char *name;
    int (*run)(const tilery_shard *shard, void *context);
    void *context;   /* It must last as long as the program. */
    uint64_t cycles; /* For one shard. With 0, the model guesses. */
} tilery_vertex;

/* Each sets `*program`, which is NULL after a failure. `vertices` may be NULL if there are none. */
tilery_status tilery_load_file(const char *path, const tilery_vertex *vertices, size_t vertex_count,
                               tilery_program **program);
tilery_status tilery_load_bytes(const void *bytes, size_t length, const tilery_vertex *vertices,
                                size_t vertex_count, tilery_program **program);

/* NULL is allowed. */
void tilery_free(tilery_program *program);

/* Each points `*tensors` at an array of `*count` descriptions. */
tilery_status tilery_inputs(const tilery_program *program, const tilery_tensor **tensors,
                            size_t *count);
tilery_status tilery_outputs(const tilery_program *program, const tilery_tensor **tensors,
                             size_t *count);

/* Each buffer has the bytes of its tensor. A failure leaves the outputs as they were. `cost` may be
 * NULL. */
tilery_status tilery_run(const tilery_program *program, const void *const *inputs,
                         size_t input_count, void *const *outputs, size_t output_count,
                         tilery_cost *cost);

/* The message of this thread's last failure, in UTF-8. It lasts until the thread's next one. */
const char *tilery_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
