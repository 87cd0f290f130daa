// At exit, CPython before 3.14 ends a daemon thread with pthread_exit when it next wants the GIL,
// which can be under any call that runs Python. glibc then unwinds the stack, and our destructors
// would free tensors without the GIL. Later versions park the thread instead, and so do we: the
// linker sends the unwinder here before it enters any frame of ours that has a destructor to run.
#include "core/object.h"

#ifdef __linux__

#include <unistd.h>
#include <unwind.h>

namespace {

bool interpreter_is_finalizing() {
#if PY_VERSION_HEX < 0x030D0000
  return _Py_IsFinalizing();
#else
  return Py_IsFinalizing();
#endif
}

}  // namespace

extern "C" {

_Unwind_Reason_Code __real___gxx_personality_v0(int, _Unwind_Action, _Unwind_Exception_Class,
                                                _Unwind_Exception*, _Unwind_Context*);

_Unwind_Reason_Code __wrap___gxx_personality_v0(int version, _Unwind_Action actions,
                                                _Unwind_Exception_Class kind,
                                                _Unwind_Exception* exception,
                                                _Unwind_Context* context) {
  if (actions & _UA_FORCE_UNWIND && interpreter_is_finalizing()) {
    for (;;) pause();
  }
  return __real___gxx_personality_v0(version, actions, kind, exception, context);
}

}  // extern "C"

#endif
