#include "sys/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>
#include <cstdlib>

namespace gpudoctor {

SharedLibrary::SharedLibrary(const char* name) : handle_(dlopen(name, RTLD_LAZY | RTLD_LOCAL)) {
  if (handle_ == nullptr) error_ = dlerror();
}

std::string SharedLibrary::path() const {
  link_map* map = nullptr;
  if (handle_ == nullptr || dlinfo(handle_, RTLD_DI_LINKMAP, &map) != 0) return "";
  std::array<char, PATH_MAX> resolved;
  return realpath(map->l_name, resolved.data()) != nullptr ? resolved.data() : map->l_name;
}

void* SharedLibrary::address_of(const char* symbol) const {
  return handle_ == nullptr ? nullptr : dlsym(handle_, symbol);
}

}  // namespace gpudoctor
