/* A stand-in for an NPU's delegate. It takes each CONV_2D, gives only zeros, and spends a known
 * time on it: the option us_per_channel for each of its output channels. It leaves those with
 * more than max_channels, and refuses a graph with fewer than min_nodes of them. The option file
 * names a file with one more option in it. */
#include <stdio.h>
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
  long us_per_channel, min_nodes, max_channels;
} Delegate;
typedef struct { Delegate *delegate; IntArray *nodes; } Partition;

static double now_us(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static int channels(Context *context, Node *node) {
  return context->tensors[node->outputs->data[0]].dims->data[3];
}

static void *init(Context *context, const char *buffer, size_t length) {
  const Partition *partition = (const Partition *)buffer;
  intptr_t us = 0;
  for (int i = 0; i < partition->nodes->size; i++) {
    Node *node;
    Registration *registration;
    context->get_node(context, partition->nodes->data[i], &node, &registration);
    us += partition->delegate->us_per_channel * channels(context, node);
  }
  return (void *)us;
}

static int invoke(Context *context, Node *node) {
  double end = now_us() + (intptr_t)node->user_data;
  for (int i = 0; i < node->outputs->size; i++) {
    Tensor *output = &context->tensors[node->outputs->data[i]];
    memset(output->data, 0, output->bytes);
  }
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
    if (registration->code == CONV_2D && channels(context, node) <= delegate->max_channels)
      taken->data[taken->size++] = plan->data[i];
  }
  if (taken->size < delegate->min_nodes) taken->size = 0;
  Registration kernel = {.init = init, .invoke = invoke, .name = "TestNpu", .version = 1};
  int status = context->replace_nodes(context, kernel, taken, delegate);
  free(taken);
  return status;
}

static void set(Delegate *delegate, const char *key, const char *value) {
  if (!strcmp(key, "us_per_channel")) delegate->us_per_channel = atol(value);
  if (!strcmp(key, "min_nodes")) delegate->min_nodes = atol(value);
  if (!strcmp(key, "max_channels")) delegate->max_channels = atol(value);
  if (!strcmp(key, "file")) {
    char words[2][32];
    FILE *file = fopen(value, "r");
    if (fscanf(file, "%31s %31s", words[0], words[1]) == 2) set(delegate, words[0], words[1]);
    fclose(file);
  }
}

void *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void *report) {
  Delegate *delegate = calloc(1, sizeof *delegate);
  *delegate = (Delegate){.prepare = prepare, .flags = ALLOWS_DYNAMIC_TENSORS};
  delegate->us_per_channel = US_PER_CHANNEL;
  delegate->max_channels = 9999;
  for (size_t i = 0; i < count; i++) set(delegate, keys[i], values[i]);
  return delegate;
}

void tflite_plugin_destroy_delegate(void *delegate) { free(delegate); }
