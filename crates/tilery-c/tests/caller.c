/* Uses all of tilery.h, and an emitted function. Its argument is a program with a custom vertex. */
#include <assert.h>
#include <string.h>

#include "affine.h"
#include "tilery.h"

static int scale(const tilery_shard *shard, void *factor) {
    const float *x = shard->inputs[0];
    float *y = shard->outputs[0];
    for (size_t at = 0; at < shard->output_bytes[0] / sizeof *y; at++) {
        y[at] = x[at] * *(float *)factor + (float)shard->tile;
    }
    return *(float *)factor < 0;
}

int main(int argc, char **argv) {
    assert(argc == 2);
    const float x[6] = {1, 2, 3, 4, 5, 6};
    float y[6], factor = 10;
    for (int run = 0; run < 2; run++) {
        assert(affine(x, y) == TILERY_OK);
        for (int at = 0; at < 6; at++) assert(y[at] == x[at] * x[at] + x[at]);
    }
    assert(affine(NULL, y) == TILERY_BAD_ARGUMENT && strstr(tilery_last_error(), "null"));

    tilery_program *program;
    assert(tilery_load_bytes(x, sizeof x, NULL, 0, &program) == TILERY_BAD_FILE && !program);
    assert(tilery_load_file(argv[1], NULL, 0, &program) == TILERY_BAD_ARGUMENT);
    assert(strstr(tilery_last_error(), "scale"));
    tilery_vertex vertex = {"scale", scale, &factor, 50000};
    assert(tilery_load_file(argv[1], &vertex, 1, &program) == TILERY_OK);

    const tilery_tensor *tensors;
    size_t count;
    assert(tilery_inputs(program, &tensors, &count) == TILERY_OK && count == 1);
    assert(tensors[0].rank == 2 && tensors[0].shape[1] == 3 && !strcmp(tensors[0].dtype, "float32"));
    assert(tilery_outputs(program, &tensors, &count) == TILERY_OK && tensors[0].bytes == sizeof y);

    const void *inputs[] = {x};
    void *outputs[] = {y};
    tilery_cost cost;
    assert(tilery_run(program, inputs, 1, outputs, 2, NULL) == TILERY_BAD_ARGUMENT);
    assert(tilery_run(NULL, inputs, 1, outputs, 1, NULL) == TILERY_BAD_ARGUMENT);
    factor = -1;
    assert(tilery_run(program, inputs, 1, outputs, 1, NULL) == TILERY_RUN_FAILED && y[0] == 2);
    factor = 10;
    assert(tilery_run(program, inputs, 1, outputs, 1, &cost) == TILERY_OK);
    assert(y[0] == 10 && y[5] == 63);
    assert(cost.device_cycles >= 50000 && cost.cycles > cost.device_cycles);
    assert(cost.peak_tile_bytes >= 24);
    tilery_free(program);
    tilery_free(NULL);
    return 0;
}
