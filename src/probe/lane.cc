#include "probe/lane.h"

#include <unistd.h>

#include <charconv>
#include <csignal>

#include "model/json.h"
#include "sys/files.h"
#include "text/escape.h"
#include "text/format.h"

namespace gpudoctor {
namespace {

int crash_pipe = -1;
thread_local int current_lane = main_lane;

void send(int pipe, std::string_view message) {
  static std::mutex one_writer;
  const std::lock_guard lock(one_writer);
  if (!write_all(pipe, message)) _exit(1);  // The parent is gone.
}

/// Safe in a signal handler. The leading newline ends any message that another thread left half written.
[[noreturn]] void report_crash(std::string_view detail) {
  std::array<char, 256> message{};
  char* end = message.data();
  const auto append = [&](std::string_view text) { end = std::copy(text.begin(), text.end(), end); };
  append("\n");
  append(crash_message);
  append("\t");
  end = std::to_chars(end, end + 12, current_lane).ptr;
  append("\t");
  append(detail.substr(0, 200));
  append("\n");
  write_all(crash_pipe, {message.data(), end});
  _exit(1);
}

void on_fatal_signal(int signal) {
  report_crash(signal == SIGSEGV   ? "SIGSEGV"
               : signal == SIGBUS  ? "SIGBUS"
               : signal == SIGABRT ? "SIGABRT"
               : signal == SIGFPE  ? "SIGFPE"
                                   : "SIGILL");
}

}  // namespace

Lane::Lane(int pipe, int id, const Snapshot& known) : pipe_(pipe), id_(id), node_(known), sent_(known) {
  current_lane = id;
}

Lane::~Lane() {
  idle();
  current_lane = main_lane;
}

void Lane::about_to(std::string_view call) {
  send(pipe_, format("{}\t{}\t{}\n", id_, printable(call), take_patch(sent_, node_)));
}

void run_probe(int pipe, const Snapshot& known, const std::function<void(Lane&)>& body) {
  crash_pipe = pipe;
  for (const int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL}) std::signal(signal, on_fatal_signal);
  Lane lane(pipe, main_lane, known);
  try {
    body(lane);
  } catch (const std::exception& error) {
    report_crash(printable(error.what()));
  }
  lane.idle();
  send(pipe, format("{}\n", done_message));
  _exit(0);
}

}  // namespace gpudoctor
