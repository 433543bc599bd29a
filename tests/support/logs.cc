#include "support/logs.h"

namespace gpudoctor::test {

const SignatureSet& signatures() {
  static const SignatureSet built_in;
  return built_in;
}

Read read_from(std::string_view text, std::size_t piece) {
  return [text, piece](char* into, std::size_t capacity) mutable {
    const std::size_t size = text.copy(into, std::min(capacity, piece));
    text.remove_prefix(size);
    return size;
  };
}

ScannedLog scan_text(std::string_view text, std::string name, const ScanOptions& options) {
  return StreamScanner(signatures(), options).scan(std::move(name), read_from(text));
}

Report explain_logs(const NamedLogs& logs) {
  Scan scan;
  for (const auto& [name, text] : logs) scan.logs.push_back(scan_text(text, name));
  return explain(std::move(scan));
}

}  // namespace gpudoctor::test
