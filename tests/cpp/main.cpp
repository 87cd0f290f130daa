// One translation unit, so that the headers are parsed once.
#include "api_test.h"
#include "check.h"
#include "empty_test.h"
#include "iterator_test.h"
#include "options_test.h"
#include "processors_test.h"
#include "scalar_test.h"

RUSHLIGHT_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("run", [](const std::string& name) { all_tests().at(name)(); });
}
