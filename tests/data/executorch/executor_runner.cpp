// A native runner with the flags of ExecuTorch's executor_runner, which no wheel ships.
#include <executorch/devtools/etdump/etdump_flatcc.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <executorch/runtime/platform/runtime.h>

#include <fstream>
#include <iostream>
#include <map>
#include <sstream>

// The wheel exports these, but has no header for them.
namespace executorch::extension::threadpool {
struct ThreadPool {
  bool _unsafe_reset_threadpool(uint32_t threads);
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool

namespace et = executorch::extension;

static int fail(const std::string& why) {
  std::cerr << "ERROR: " << why << "\n";
  return 1;
}

int main(int count, char** words) {
  std::map<std::string, std::string> flags = {
      {"--model_path", "model.pte"}, {"--etdump_path", "model.etdump"}, {"--num_executions", "1"},
      {"--method_name", "forward"},  {"--cpu_threads", "1"},            {"--inputs", ""}};
  for (const std::string word : std::vector<char*>(words + 1, words + count)) {
    const auto name = word.substr(0, word.find('='));
    if (!flags.count(name)) return fail("unknown command line flag '" + name + "'");
    flags[name] = word.substr(name.size() + 1);
  }

  executorch::runtime::runtime_init();
  et::threadpool::get_threadpool()->_unsafe_reset_threadpool(std::stoi(flags["--cpu_threads"]));
  et::Module program(flags["--model_path"], et::Module::LoadMode::File,
                     std::make_unique<executorch::etdump::ETDumpGen>());
  const auto method = flags["--method_name"];
  const auto description = program.method_meta(method);
  if (!description.ok()) return fail("cannot load " + method);

  std::vector<et::TensorPtr> tensors;
  std::vector<executorch::runtime::EValue> inputs;
  std::istringstream files(flags["--inputs"]);
  for (size_t index = 0; index < description->num_inputs(); ++index) {
    const auto input = description->input_tensor_meta(index);
    const auto& tensor = tensors.emplace_back(
        et::ones({input->sizes().begin(), input->sizes().end()}, input->scalar_type()));
    if (std::string file; std::getline(files, file, ',')) {
      std::ifstream stream(file, std::ios::binary);
      if (!stream.read(tensor->mutable_data_ptr<char>(), tensor->nbytes()) || stream.get() != EOF)
        return fail(file + " has the wrong size");
    }
    inputs.emplace_back(*tensor);
  }
  for (int left = std::stoi(flags["--num_executions"]); left > 0; --left)
    if (!program.execute(method, inputs).ok()) return fail("execution failed");

  const auto dump =
      static_cast<executorch::etdump::ETDumpGen*>(program.event_tracer())->get_etdump_data();
  std::ofstream(flags["--etdump_path"], std::ios::binary)
      .write(static_cast<const char*>(dump.buf), dump.size);
}
