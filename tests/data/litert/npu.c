/* A stand-in for an NPU's delegate. It takes each CONV_2D, computes nothing, and spends a known
 * time on it: the option us_per_channel for each of its output channels. It refuses a graph with
 * fewer than min_nodes of them. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tflite.h"

#ifndef US_PER_CHANNEL
#define US_PER_CHANNEL 100
#endif

enum { CONV_2D = 3, ALLOWS_DYNAMIC_TENSORS = 1 };

typedef struct Delegate {
  void *data;
  int (*prepare)(Context *, struct Delegate *);
  void *buffer_functions[3];
  int64_t flags;
  void *later_fields[8];
  long us_per_channel, min_nodes;
} Delegate;
typedef struct { Delegate *delegate; IntArray *nodes; } Partition;

static double now_us(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static void *init(Context *context, const char *buffer, size_t length) {
  const Partition *partition = (const Partition *)buffer;
  intptr_t us = 0;
  for (int i = 0; i < partition->nodes->size; i++) {
    Node *node;
    Registration *registration;
    context->get_node(context, partition->nodes->data[i], &node, &registration);
    us += partition->delegate->us_per_channel * context->tensors[node->outputs->data[0]].dims->data[3];
  }
  return (void *)us;
}

static int invoke(Context *context, Node *node) {
  double end = now_us() + (intptr_t)node->user_data;
  while (now_us() < end) {}
  return 0;
}

static int prepare(Context *context, Delegate *delegate) {
  IntArray *plan;
  context->get_plan(context, &plan);
  IntArray *taken = calloc(plan->size + 1, sizeof(int));
  for (int i = 0; i < plan->size; i++) {
    Node *node;
    Registration *registration;
    context->get_node(context, plan->data[i], &node, &registration);
    if (registration->code == CONV_2D) taken->data[taken->size++] = plan->data[i];
  }
  if (taken->size < delegate->min_nodes) taken->size = 0;
  Registration kernel = {.init = init, .invoke = invoke, .name = "TestNpu", .version = 1};
  int status = context->replace_nodes(context, kernel, taken, delegate);
  free(taken);
  return status;
}

void *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void *report) {
  Delegate *delegate = calloc(1, sizeof *delegate);
  *delegate = (Delegate){.prepare = prepare, .flags = ALLOWS_DYNAMIC_TENSORS};
  delegate->us_per_channel = US_PER_CHANNEL;
  for (size_t i = 0; i < count; i++) {
    if (!strcmp(keys[i], "us_per_channel")) delegate->us_per_channel = atol(values[i]);
    if (!strcmp(keys[i], "min_nodes")) delegate->min_nodes = atol(values[i]);
  }
  return delegate;
}

void tflite_plugin_destroy_delegate(void *delegate) { free(delegate); }
