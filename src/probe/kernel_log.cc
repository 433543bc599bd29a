#include <fcntl.h>

#include <cstring>

#include "probe/probes.h"
#include "scan/line.h"
#include "scan/signature_set.h"
#include "sys/child.h"

namespace gpudoctor {
namespace {

constexpr std::size_t size_limit = 64 << 20;

/// The device gives one record to each read, and a plain file in its place gives many.
Reading<std::string> read_ring_buffer(const Root& root) {
  const Descriptor device(open(root.locate("/dev/kmsg").c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!device.is_open()) return missing_from_errno(errno);
  std::string text;
  std::array<char, 16 << 10> buffer;
  while (text.size() < size_limit) {
    const ssize_t size = read(device.get(), buffer.data(), buffer.size());
    // The kernel overwrote the next record, and goes on with the oldest that it has.
    if (size < 0 && (errno == EPIPE || errno == EINTR)) continue;
    if (size < 0 && errno != EAGAIN) return missing_from_errno(errno);
    if (size <= 0) break;
    text.append(buffer.data(), size);
  }
  if (text.empty()) return Gap::absent;
  return text;
}

/// Members of adm or systemd-journal may read the kernel's messages there. For others it prints none.
std::optional<std::string> read_journal(const Root& root) {
  constexpr const char* program = "/usr/bin/journalctl";
  if (!root.is_live() || !root.exists("/run/systemd/journal") || !root.permits(program, X_OK)) return std::nullopt;
  return output_of({program, "--dmesg", "--quiet", "--no-pager", "--output=short-monotonic"}, {}, size_limit);
}

/// Keeps what a signature matches: of a storm, its start and its end.
class RecordPicker {
 public:
  RecordPicker() : prefilter_(signatures_) {}

  std::vector<KernelRecord> pick(std::string_view text) {
    for (const Prefilter::Hit hit : prefilter_.find(text)) {
      if (!signatures_.at(hit.signature).kernel) continue;
      const std::size_t start = text.rfind('\n', hit.end - 1) + 1;
      if (picked_.contains(start)) continue;
      consider(hit.signature, text, start);
    }
    std::vector<KernelRecord> records;
    // Lines that give only the circumstances, such as a boot, are of no use without a line that shows a cause.
    const auto shows_cause = [&](const auto& kind) { return signatures_.at(kind.first.first).shows_cause(); };
    if (std::ranges::none_of(kinds_, shows_cause)) return records;
    for (auto& [start, record] : picked_) records.push_back(std::move(record));
    return records;
  }

 private:
  static constexpr std::size_t kept_at_each_end = 8;
  static constexpr std::size_t most_kinds = 256;
  static constexpr std::size_t longest_text = 1024;

  KernelRecord record_at(std::string_view text, std::size_t start) {
    const Prefix prefix = read_line(text.substr(start, text.find('\n', start) - start), buffer_);
    // The ring buffer writes the line breaks within a record as \x0a.
    return {static_cast<std::int64_t>(prefix.time.seconds),
            replace_all(prefix.message.substr(0, longest_text), "\\x0a", " ")};
  }

  void consider(unsigned id, std::string_view text, std::size_t start) {
    KernelRecord record = record_at(text, start);
    const std::size_t previous = start < 2 ? 0 : text.rfind('\n', start - 2) + 1;
    auto captures = signatures_.match(id, record.text, [&] { return record_at(text, previous).text + '\n'; });
    if (!captures) return;
    if (signatures_.at(id).lines > 0) picked_.try_emplace(previous, record_at(text, previous));
    captures->erase("pid");
    if (kinds_.size() >= most_kinds) std::erase_if(*captures, [](const auto& group) { return group.first != "code"; });
    std::vector<std::size_t>& alike = kinds_[{id, std::move(*captures)}];
    if (alike.size() == 2 * kept_at_each_end) {
      picked_.erase(alike[kept_at_each_end]);
      alike.erase(alike.begin() + kept_at_each_end);
    }
    alike.push_back(start);
    picked_[start] = std::move(record);
  }

  SignatureSet signatures_;
  Prefilter prefilter_;
  std::map<std::size_t, KernelRecord> picked_;
  std::map<std::pair<unsigned, Facts>, std::vector<std::size_t>> kinds_;
  std::string buffer_;
};

}  // namespace

void read_kernel_log(const Root& root, Lane& lane) {
  KernelLog& log = lane.node().kernel_log;
  lane.about_to("/dev/kmsg");
  Reading<std::string> text = read_ring_buffer(root);
  std::string source = "/dev/kmsg";
  if (!text.known()) {
    log.source = text.missing();
    lane.about_to("journalctl");
    auto journal = read_journal(root);
    if (!journal) return;
    text = std::move(*journal);
    source = "journalctl --dmesg";
  }
  log.length = static_cast<std::int64_t>(count_newlines(*text)) + (text->ends_with('\n') ? 0 : 1);
  log.records = RecordPicker().pick(*text);
  log.source = source;
}

}  // namespace gpudoctor
