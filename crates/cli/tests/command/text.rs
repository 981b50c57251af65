//! CSV, TSV and lines, in their common variants.

use crate::harness::{TestDir, join_lines};

fn create_filter_dir(keys: &[&str]) -> TestDir {
    let dir = TestDir::new();
    dir.run_with_input(join_lines(keys), "build -o f.cf").expect_text();
    dir
}

fn encode_utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn rows_pass_through_unchanged() {
    let dir = create_filter_dir(&["a", "b\"c"]);
    let kept: &[u8] = b"\"id\",note\r\n\"a\",\"two\nlines\"\r\n\"b\"\"c\", 1.50 \r\na,\xe9\r\n";
    dir.write("in.csv", [kept, b"z,=1+1\r\n"].concat());
    assert_eq!(dir.run("probe f.cf in.csv --key id").expect_bytes(), kept);
    assert_eq!(
        dir.run("probe f.cf in.csv --key id --absent").expect_text(),
        "\"id\",note\r\nz,=1+1\r\n"
    );
}

#[test]
fn a_long_input_keeps_its_order_and_its_quoted_line_ends() {
    let dir = TestDir::new();
    let csv = |step| {
        let rows = (0..60_000).step_by(step).map(|id| format!("\"x\n{id},\"\"\n\",{id}"));
        "note,id\n".to_owned() + &join_lines(rows)
    };
    dir.run_with_input(csv(2), "build --key id --fpr 1e-8 -o f.cf").expect_text();
    assert!(dir.run_with_input(csv(1), "probe f.cf --key id -j 4").expect_text() == csv(2));
}

#[test]
fn several_files_share_one_header() {
    let dir = create_filter_dir(&["a", "b"]);
    dir.write("one.tsv", "id\tn\na\t1");
    dir.write("empty.tsv", "");
    let run = dir.run_with_input("id\tn\nz\t2\nb\t3\n", "probe f.cf empty.tsv one.tsv - --key id");
    assert_eq!(run.expect_text(), "id\tn\na\t1\nb\t3\n");
    dir.run_with_input("id,n\n", "probe f.cf one.tsv - --key id")
        .expect_error(&["different delimiters"]);
}

#[test]
fn byte_order_marks_and_named_encodings_are_decoded() {
    let dir = create_filter_dir(&["né"]);
    for (text, key) in [("né\nz\n", ""), ("id,n\nné,1\nz,2\n", "--key id")] {
        let (probe, text_with_bom) = (format!("probe f.cf {key}"), format!("\u{feff}{text}"));
        let expected = &text[..text.find('z').unwrap()];
        assert_eq!(dir.run_with_input(&text_with_bom, &probe).expect_text(), expected);
        assert_eq!(
            dir.run_with_input(encode_utf16(&text_with_bom, u16::to_le_bytes), &probe)
                .expect_text(),
            expected
        );
        assert_eq!(
            dir.run_with_input(encode_utf16(&text_with_bom, u16::to_be_bytes), &probe)
                .expect_text(),
            expected
        );
        dir.run_with_input(encode_utf16(text, u16::to_le_bytes), &probe)
            .expect_error(&["--encoding"]);

        let latin: Vec<u8> = text.chars().map(|c| c as u8).collect();
        dir.run_with_input(&latin, &probe).expect_error(&["not UTF-8", "--encoding"]);
        assert_eq!(
            dir.run_with_input(&latin, &format!("{probe} --encoding latin1")).expect_text(),
            expected
        );
    }
}

#[test]
fn table_format_variants_give_the_same_keys() {
    let dir = TestDir::new();
    dir.run_with_input("n,order_id\n1,a\n2,b\n", "build --key order_id -o clean.cf").expect_text();
    for csv in [
        "n;order_id\n1,5;a\n2;b",
        "n\torder_id\r\n1\ta\r\n2\tb\r\n",
        "n|order_id\r1|a\r2|b\r",
        "N,Order ID\n1,a\n2,b\n",
        "n, order_id \n1,a\n2, \"b\"\n",
        "\"Orders\",\"\"\n\"By\",\"me\"\n\"\",\"\"\n\"n\",\"order_id\"\n1,a\n2,b\n",
        "\nn,order_id\n\n1,a\n,\n \n2,b\n\n",
        "n,order_id,,\n1,a,,\n2,b\n",
        "Orders\nn,order_id\n1,a\n2,b\n",
        "Orders,\nExported,2024-01-31\n,\nn,order_id\n1,a\n2,b\n",
        "sep=;\nn;order_id\n1;a\n2;b\n",
    ] {
        dir.run_with_input(csv, "build --key order_id -o f.cf").expect_text();
        assert!(dir.read("f.cf") == dir.read("clean.cf"), "{csv:?}");
    }
}

#[test]
fn a_line_with_delimiters_or_quotes_is_one_key() {
    let dir = create_filter_dir(&["a,b", "\"c", "d\te"]);
    assert_eq!(
        dir.run_with_input("a,b\r\n\na\nc\n\"c\rd\te", "probe f.cf").expect_text(),
        "a,b\r\n\"c\rd\te\n"
    );
}

#[test]
fn spaces_around_a_key_are_significant_and_cause_a_warning() {
    let dir = create_filter_dir(&["a"]);
    let run = dir.run_with_input("a\na \n", "probe f.cf --count");
    assert_eq!(run.expect_count(), 1);
    assert!(run.stderr().contains("line 2") && run.stderr().contains("--trim"));
    assert_eq!(dir.run_with_input("a\na \n", "probe f.cf --trim").expect_text(), "a\na \n");
}

#[test]
fn an_empty_cell_is_null_unless_it_is_quoted() {
    let dir = TestDir::new();
    let csv = "id,n\n,1\n\"\",2\n";
    assert!(dir.run_with_input(csv, "build --key id -o f.cf").stderr().contains("--null ''"));
    assert_eq!(dir.run_with_input(csv, "probe f.cf --key id --count --null=").expect_count(), 0);
    assert_eq!(dir.run_with_input(csv, "probe f.cf --key id").expect_text(), "id,n\n\"\",2\n");
}

#[test]
fn columns_are_numbered_when_there_is_no_header() {
    let dir = create_filter_dir(&["a"]);
    assert_eq!(
        dir.run_with_input("1,a\n2,b\n", "probe f.cf --no-header --key 2").expect_text(),
        "1,a\n"
    );
    assert_eq!(
        dir.run_with_input("1:a\n2:b\n", "probe f.cf --no-header --key 2 -d :").expect_text(),
        "1:a\n"
    );
    dir.run_with_input("1;a\n2;b\n", "probe f.cf --no-header --key 1")
        .expect_error(&["--delimiter"]);
}

#[test]
fn text_converts_to_other_formats_as_text() {
    let dir = create_filter_dir(&["007"]);
    dir.run_with_input("id;note\n007;a,b\n7;c\n", "probe f.cf --key id -o kept.parquet")
        .expect_text();
    assert_eq!(dir.run("probe f.cf kept.parquet --key id").expect_text(), "id,note\n007,\"a,b\"\n");
}

#[test]
fn invalid_text_input_is_rejected_with_its_cause() {
    let dir = create_filter_dir(&["a"]);
    let assert_rejected =
        |csv: &[u8], phrases| dir.run_with_input(csv, "probe f.cf --key id").expect_error(phrases);
    assert_rejected(b"name;age\na;1\n", &["no column \"id\"", r#"the columns are "name", "age""#]);
    assert_rejected(b"id,id\na,b\n", &["column 1", "column 2"]);
    assert_rejected(b"n,id\n1,a\n2,5,a\n", &["line 3", "3 cells", "2 columns"]);
    assert_rejected(b"n,id\n1,a\n2\n", &["line 3", "1 cell,"]);
    assert_rejected(b"id,n\na,\"open\na,2\n", &["line 2", "--no-quotes"]);
    assert_rejected(b"\x1f\x8b\x08\0", &["gzip", "zcat"]);
    assert_eq!(
        dir.run_with_input("id,n\na,\"open\na,2\n", "probe f.cf -k id -c --no-quotes")
            .expect_count(),
        2
    );

    dir.write("one.csv", "a\nb\n");
    dir.run("probe f.cf one.csv").expect_error(&["--key \"a\"", "--no-header"]);
    dir.run_with_input(vec![b'a'; 65 << 20], "probe f.cf").expect_error(&["line 1", "64 MiB"]);
}

#[test]
fn spaces_in_the_header_do_not_change_a_key() {
    let dir = create_filter_dir(&[" a"]);
    let csv = "n, id\n1, a\n2, \n";
    let run = dir.run_with_input(csv, "probe f.cf --key id");
    assert_eq!(run.expect_text(), "n, id\n1, a\n");
    assert!(run.stderr().contains("line 2") && run.stderr().contains("--trim"));
    dir.run_with_input(csv, "build --key id --trim -o f.cf").expect_text();
    assert_eq!(
        (dir.count_matches("f.cf", ["a"]), dir.read_info("f.cf")["keys"].as_u64()),
        (1, Some(1))
    );
}

#[test]
fn a_byte_order_mark_overrides_the_named_encoding() {
    let dir = create_filter_dir(&["né"]);
    let text_with_bom = "\u{feff}né\n";
    for encoding in ["utf-8", "latin1", "shift_jis", "utf-16be"] {
        let probe = format!("probe f.cf --encoding {encoding}");
        assert_eq!(dir.run_with_input(text_with_bom, &probe).expect_text(), "né\n", "{encoding}");
        assert_eq!(
            dir.run_with_input(encode_utf16(text_with_bom, u16::to_le_bytes), &probe).expect_text(),
            "né\n",
            "{encoding}"
        );
    }
}

#[test]
fn malformed_text_is_an_error_with_its_line() {
    let dir = create_filter_dir(&["a"]);
    let valid = join_lines(0..50_000);
    for (encoding, malformed) in [
        ("Shift_JIS", &b"\x81 \n"[..]),
        ("Shift_JIS", b"\x81"),
        ("EUC-KR", b"\xff\n"),
        ("GBK", b"\x81\n"),
        ("windows-1253", b"\xaa\n"),
    ] {
        let probe = format!("probe f.cf --count --encoding {encoding}");
        dir.run_with_input([valid.as_bytes(), malformed].concat(), &probe)
            .expect_error(&["line 50001", encoding]);
    }
    for malformed in [&b"\x00\xd8\n\0"[..], b"a"] {
        let text = [&encode_utf16("\u{feff}a\n", u16::to_le_bytes)[..], malformed].concat();
        dir.run_with_input(text, "probe f.cf --count").expect_error(&["line 2", "UTF-16LE"]);
    }
}

#[test]
fn a_row_of_quoted_empty_cells_is_a_row() {
    let dir = TestDir::new();
    let csv = "id,n\n\"\",\"\"\n\" \",\n";
    dir.run_with_input(csv, "build --key id -o f.cf").expect_text();
    assert_eq!(dir.run_with_input(csv, "probe f.cf --key id").expect_text(), csv);
}

#[test]
fn an_unmatched_quote_never_drops_rows() {
    let dir = create_filter_dir(&["a", "b"]);
    for (text, line) in [
        ("id\tnote\na\t\"open\nb\t5\"\n", "line 2"),
        ("id\tnote\na\t\"open\nb\t\"x\" y\"\n", "line 2"),
        ("id\t\"note\na\t1\nb\t2\n", "line 1"),
        ("id\t\"note\na\t1\nb\t5\"\n", "line 1"),
        ("id,\"note\na,1\nb,2\n", "line 1"),
        ("id,note\na,1\nb,\"x\"y\"z\"\n", "line 3"),
    ] {
        dir.run_with_input(text, "probe f.cf -k id -c").expect_error(&[line, "--no-quotes"]);
        assert_eq!(
            dir.run_with_input(text, "probe f.cf -k id -c --no-quotes").expect_count(),
            2,
            "{text:?}"
        );
    }
    let joined = "id\tnote\na\t\"open\nb\t5\"\n";
    assert_eq!(
        dir.run_with_input(joined, "probe f.cf -k id -c --format csv --delimiter tab")
            .expect_count(),
        1
    );
    assert_eq!(
        dir.run_with_input("id\tnote\na\t\"two\nlines\"\n", "probe f.cf -k id -c").expect_count(),
        1
    );

    let one_column = dir.run_with_input("id\n\"x\na\ny\"\n", "probe f.cf -k id -c --format tsv");
    assert!(one_column.stderr().contains("line 2: a quoted key spans several lines"));
}

#[test]
fn a_zero_byte_outside_the_key_is_read() {
    let dir = create_filter_dir(&["a"]);
    assert_eq!(
        dir.run_with_input("id,n\na,x\0y\n", "probe f.cf --key id").expect_text(),
        "id,n\na,x\0y\n"
    );
    assert_eq!(
        dir.run_with_input("a,x\0y\n", "probe f.cf --no-header --key 1").expect_text(),
        "a,x\0y\n"
    );
    dir.run_with_input("id,n\na,x\0y\n", "probe f.cf --key di").expect_error(&["no column"]);
    let text_without_bom = encode_utf16("a,b\n", u16::to_le_bytes);
    dir.run_with_input(text_without_bom, "probe f.cf --no-header --key 1")
        .expect_error(&["--encoding"]);
}

#[test]
fn a_table_with_no_header_row_changes_no_filter() {
    let dir = create_filter_dir(&["a"]);
    let before = dir.read("f.cf");
    for text in ["", "\n\n", "\u{feff}"] {
        dir.write("in.csv", text);
        for command in ["build -o f.cf", "add f.cf", "remove f.cf"] {
            dir.run(&format!("{command} in.csv --key id")).expect_error(&["in.csv", "empty"]);
            dir.run_with_input(text, &format!("{command} --key id"))
                .expect_error(&["standard input", "empty"]);
        }
        let probed = dir.run("probe f.cf in.csv --key id --count");
        assert!(
            probed.expect_count() == 0 && probed.stderr().contains("warning: in.csv: it is empty")
        );
    }
    assert!(dir.read("f.cf") == before);
    dir.run_with_input("id\n", "add f.cf --key id").expect_text();
    dir.run("add f.cf --no-header --key 1").expect_text();
}

#[test]
fn binary_formats_are_rejected_by_name() {
    let dir = create_filter_dir(&["a"]);
    for (content, name) in [
        (&dir.read("f.cf")[..], "a filter"),
        (b"BZh91AY&SY\x01\0\0\xff", "bzip2"),
        (b"\x04\x22\x4d\x18\x64\x40", "LZ4"),
        (b"Obj\x01\x04", "Avro"),
        (b"SQLite format 3\0\x10", "SQLite"),
        (b"\xff\xfe\0\0a\0\0\0", "UTF-32"),
    ] {
        for flags in ["", "--type binary", "--key id", "--encoding latin1"] {
            let message = dir
                .run_with_input(content, &format!("build -o g.cf {flags}"))
                .expect_error(&[name]);
            assert!(!message.contains("--encoding"), "{message}");
        }
    }
}

#[test]
fn json_and_markup_are_keys_only_on_request() {
    let dir = TestDir::new();
    let long_line = format!("[{}1]\n", "1,".repeat(5000));
    for (text, name) in [
        ("{\"id\": 1}\n{\"id\": 2}\n", "JSON Lines"),
        ("\u{feff}[\n  {\"id\": 1}\n]\n", "JSON"),
        (&long_line, "JSON"),
        ("<!DOCTYPE html>\n<p>Not found\n", "HTML"),
    ] {
        dir.run_with_input(text, "build -o f.cf").expect_error(&[name, "--format lines"]);
        dir.run_with_input(text, "build -o f.cf --key id").expect_error(&[name]);
        dir.run_with_input(text, "build -o f.cf --format lines").expect_text();
        assert_eq!(dir.read_info("f.cf")["keys"], text.lines().count());
    }
    dir.write("strings.jsonl", "\"a\"\n");
    dir.run("build strings.jsonl -o f.cf").expect_error(&["JSON Lines"]);
    for key in ["{3F2504E0-4F89-11D3-9A0C-0305E82C3301}", "[::1]", "[1] started", "BZh9", "ORC"] {
        assert_eq!(create_filter_dir(&[key]).count_matches("f.cf", [key]), 1);
    }
}
