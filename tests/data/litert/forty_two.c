/* The custom op FortyTwo, which fills its output with the number that its init returned. */
#include "tflite.h"

static void *init(Context *context, const char *options, size_t length) { return (void *)42; }

static int prepare(Context *context, Node *node) { return 0; }

static int invoke(Context *context, Node *node) {
  Tensor *output = &context->tensors[node->outputs->data[0]];
  int count = 1;
  for (int i = 0; i < output->dims->size; i++) count *= output->dims->data[i];
  while (count--) ((float *)output->data)[count] = (intptr_t)node->user_data;
  return 0;
}

static Registration kernel = {.init = init, .prepare = prepare, .invoke = invoke};

#ifdef REGISTERER
void add_custom(void *, const char *, Registration *, int) __asm__(
    "_ZN6tflite17MutableOpResolver9AddCustomEPKcPK18TfLiteRegistrationi");
void RegisterMyOps(void *resolver) { add_custom(resolver, "FortyTwo", &kernel, 1); }
#else
Registration *Register_FORTY_TWO(void) { return &kernel; }
#endif
