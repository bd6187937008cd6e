/* The start of the structures in TFLite's common.h, as far as the test libraries use them. */
#include <stddef.h>
#include <stdint.h>

typedef struct { int size; int data[]; } IntArray;
typedef struct {
  IntArray *inputs, *outputs, *intermediates, *temporaries;
  void *user_data;
} Node;
typedef struct Context Context;
typedef struct {
  void *(*init)(Context *, const char *, size_t);
  void (*free)(Context *, void *);
  int (*prepare)(Context *, Node *);
  int (*invoke)(Context *, Node *);
  void *profiling_string;
  int32_t code;
  const char *name;
  int version;
  void *external, *async_kernel;
  uint64_t inplace;
} Registration;
typedef struct {
  int type;
  void *data;
  IntArray *dims;
  float scale;
  int32_t zero_point;
  int allocation_type;
  size_t bytes;
  char rest[64];
} Tensor;
struct Context {
  size_t tensor_count;
  int (*get_plan)(Context *, IntArray **);
  Tensor *tensors;
  void *impl, *resize, *report_error, *add_tensors;
  int (*get_node)(Context *, int, Node **, Registration **);
  int (*replace_nodes)(Context *, Registration, const IntArray *, void *);
};
