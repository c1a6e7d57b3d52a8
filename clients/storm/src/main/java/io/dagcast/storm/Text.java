package io.dagcast.storm;

/** Text from the service or a user, cut to one short line for a log or Storm's UI. */
final class Text {
    private static final int MAX_LENGTH = 500;

    private Text() {}

    static String line(Object value) {
        String text = String.valueOf(value);
        String shown = text.length() > MAX_LENGTH ? text.substring(0, MAX_LENGTH) + "..." : text;
        return shown.replaceAll("\\p{Cntrl}", " ");
    }
}
